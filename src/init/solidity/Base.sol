interface HarnessVm {
    function prank(address sender) external;
    function deal(address account, uint256 balance) external;
    function label(address account, string calldata name) external;
    function load(address account, bytes32 slot) external view returns (bytes32);
    function store(address account, bytes32 slot, bytes32 value) external;
    function record() external;
    function accesses(address account) external returns (bytes32[] memory reads, bytes32[] memory writes);
}

/// An ERC-20 token that anyone may mint and burn.
contract HarnessToken {
    string public constant name = "Test token";
    string public constant symbol = "TEST";
    uint8 public constant decimals = 18;
    uint256 public totalSupply;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    event Transfer(address indexed from, address indexed to, uint256 amount);
    event Approval(address indexed owner, address indexed spender, uint256 amount);

    function mint(address to, uint256 amount) external {
        require(amount <= ~totalSupply, "the supply overflows");
        totalSupply += amount;
        balanceOf[to] += amount;
        emit Transfer(address(0), to, amount);
    }

    function burn(address from, uint256 amount) external {
        move(from, address(0), amount);
        balanceOf[address(0)] -= amount;
        totalSupply -= amount;
    }

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        emit Approval(msg.sender, spender, amount);
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        require(amount <= allowance[from][msg.sender], "the allowance is too low");
        allowance[from][msg.sender] -= amount;
        return move(from, to, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        require(amount <= balanceOf[from], "the balance is too low");
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
        emit Transfer(from, to, amount);
        return true;
    }
}

/// An ERC-1967 proxy, whose implementation `newProxy` sets.
contract HarnessProxy {
    bytes32 internal constant SLOT = 0x360894a13ba1a3210667c828492db98dca3e2076cc3735a920a3ca505d382bbc;

    fallback() external payable {
        delegate();
    }

    receive() external payable {
        delegate();
    }

    function delegate() private {
        assembly {
            calldatacopy(0, 0, calldatasize())
            let succeeded := delegatecall(gas(), sload(SLOT), 0, calldatasize(), 0, 0)
            returndatacopy(0, 0, returndatasize())
            if succeeded { return(0, returndatasize()) }
            revert(0, returndatasize())
        }
    }
}

/// The actors, and the tokens that they hold.
abstract contract HarnessBase {
    HarnessVm internal constant vm = HarnessVm(0x7109709ECfa91a80626fF3989D68f67F5b1DD12D);
    // The account that medusa gives code, with `attacker: true` in the config.
    address internal constant ATTACKER = 0x276569E0b24281dB59394F3b942B28E4C05867Cb;
    uint256 internal constant MAX = ~uint256(0);

    address internal targetAddress;
    // The attacker is the last.
    address[] internal actors;
    address[] internal tokens;

    /// Any actor.
    function actorAt(uint8 index) internal view returns (address) {
        return actors[index % actors.length];
    }

    /// An actor that never calls back, so that a check sees the effect of one call alone.
    function userAt(uint8 index) internal view returns (address) {
        return actors[index % (actors.length - 1)];
    }

    function addActor(address account) internal {
        addOnce(actors, account);
    }

    function addToken(address token) internal {
        if (hasCode(token)) addOnce(tokens, token);
    }

    function newToken(string memory name) internal returns (address payable token) {
        token = payable(address(new HarnessToken()));
        vm.label(token, name);
        addToken(token);
    }

    function newProxy(address implementation) internal returns (address payable proxy) {
        proxy = payable(address(new HarnessProxy()));
        bytes32 slot = bytes32(uint256(keccak256("eip1967.proxy.implementation")) - 1);
        vm.store(proxy, slot, bytes32(uint256(uint160(implementation))));
    }

    /// Gives each actor ether and a million of each token, and approves `target` to take the tokens.
    function fundActors(address target) internal {
        require(hasCode(target), "the target has no code");
        targetAddress = target;
        addActor(address(uint160(ask(target, abi.encodeWithSignature("owner()")))));
        addToken(address(uint160(ask(target, abi.encodeWithSignature("asset()")))));
        actors.push(ATTACKER);
        for (uint256 a = 0; a < actors.length; a++) {
            vm.deal(actors[a], actors[a].balance + 1e30);
            for (uint256 t = 0; t < tokens.length; t++) {
                // The target's own tokens have to come from its functions, or its books would be wrong.
                if (tokens[t] != target) fund(actors[a], tokens[t]);
            }
        }
    }

    /// Calls the target as `sender`, and passes on its revert.
    function forward(address sender, bytes memory data, uint256 value) internal {
        vm.prank(sender);
        (bool succeeded, bytes memory output) = targetAddress.call{value: value}(data);
        if (!succeeded) {
            assembly {
                revert(add(output, 32), mload(output))
            }
        }
    }

    /// Whether the target lets `sender` make a call.
    function accepts(address sender, bytes memory data) internal returns (bool succeeded) {
        vm.prank(sender);
        (succeeded,) = targetAddress.call(data);
    }

    /// The word that a getter returns; 0 if it reverts or is missing.
    function ask(address account, bytes memory getter) internal view returns (uint256) {
        (bool succeeded, bytes memory output) = account.staticcall(getter);
        return succeeded && output.length >= 32 ? abi.decode(output, (uint256)) : 0;
    }

    function hasCode(address account) internal view returns (bool found) {
        assembly {
            found := gt(extcodesize(account), 0)
        }
    }

    function addOnce(address[] storage list, address account) private {
        for (uint256 i = 0; i < list.length; i++) {
            if (list[i] == account) return;
        }
        if (account != address(0)) list.push(account);
    }

    function fund(address actor, address token) private {
        uint256 decimals = ask(token, abi.encodeWithSignature("decimals()"));
        uint256 amount = 10 ** (6 + (decimals == 0 ? 18 : decimals));
        if (raise(token, abi.encodeWithSignature("balanceOf(address)", actor), amount)) {
            raise(token, abi.encodeWithSignature("totalSupply()"), amount);
        }
        vm.prank(actor);
        // A low-level call, since some tokens return nothing.
        (bool approved,) = token.call(abi.encodeWithSignature("approve(address,uint256)", targetAddress, MAX));
        approved;
    }

    /// Makes a getter return `amount` more, by trying each slot that it reads. Returns whether one did.
    function raise(address token, bytes memory getter, uint256 amount) private returns (bool) {
        vm.record();
        uint256 old = ask(token, getter);
        (bytes32[] memory slots,) = vm.accesses(token);
        for (uint256 i = slots.length; i > 0 && amount <= ~old; i--) {
            bytes32 word = vm.load(token, slots[i - 1]);
            if (amount > ~uint256(word)) continue;
            vm.store(token, slots[i - 1], bytes32(uint256(word) + amount));
            if (ask(token, getter) == old + amount) return true;
            vm.store(token, slots[i - 1], word);
        }
        return false;
    }
}
