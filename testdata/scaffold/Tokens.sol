// SPDX-License-Identifier: MIT
pragma solidity ^0.8.20;

// Sound tokens. Each test plants one fault, by replacing a piece of this text.

contract Coin {
    uint256 public totalSupply;
    bool public paused;
    mapping(address => uint256) public balanceOf;
    mapping(address => mapping(address => uint256)) public allowance;

    function approve(address spender, uint256 amount) external returns (bool) {
        allowance[msg.sender][spender] = amount;
        return true;
    }

    function transfer(address to, uint256 amount) external returns (bool) {
        return move(msg.sender, to, amount);
    }

    function transferFrom(address from, address to, uint256 amount) external returns (bool) {
        allowance[from][msg.sender] -= amount;
        return move(from, to, amount);
    }

    function move(address from, address to, uint256 amount) private returns (bool) {
        require(!paused);
        balanceOf[from] -= amount;
        balanceOf[to] += amount;
        return true;
    }

    function issue(address to, uint256 amount) internal {
        totalSupply += amount;
        balanceOf[to] += amount;
    }

    function destroy(address from, uint256 amount) internal {
        balanceOf[from] -= amount;
        totalSupply -= amount;
    }
}

contract Mintable is Coin {
    address immutable admin = msg.sender;

    function mint(address to, uint256 amount) external {
        require(msg.sender == admin);
        issue(to, amount);
    }

    function burn(uint256 amount) external {
        destroy(msg.sender, amount);
    }

    function pause() external {
        require(msg.sender == admin);
        paused = !paused;
    }
}

contract Pool is Coin {
    Coin public immutable asset;

    constructor(Coin underlying) {
        asset = underlying;
    }

    function totalAssets() public view returns (uint256) {
        return asset.balanceOf(address(this));
    }

    function convertToShares(uint256 assets) public view returns (uint256) {
        return assets * (totalSupply + 1) / (totalAssets() + 1);
    }

    function convertToAssets(uint256 shares) public view returns (uint256) {
        return shares * (totalAssets() + 1) / (totalSupply + 1);
    }

    function previewDeposit(uint256 assets) public view returns (uint256) {
        return convertToShares(assets);
    }

    function previewRedeem(uint256 shares) public view returns (uint256) {
        return convertToAssets(shares);
    }

    function previewMint(uint256 shares) public view returns (uint256) {
        return (shares * (totalAssets() + 1) + totalSupply) / (totalSupply + 1);
    }

    function previewWithdraw(uint256 assets) public view returns (uint256) {
        return (assets * (totalSupply + 1) + totalAssets()) / (totalAssets() + 1);
    }

    function deposit(uint256 assets, address to) external returns (uint256 shares) {
        enter(assets, shares = previewDeposit(assets), to);
    }

    function mint(uint256 shares, address to) external returns (uint256 assets) {
        enter(assets = previewMint(shares), shares, to);
    }

    function withdraw(uint256 assets, address to, address owner) external returns (uint256 shares) {
        exit(assets, shares = previewWithdraw(assets), to, owner);
    }

    function redeem(uint256 shares, address to, address owner) external returns (uint256 assets) {
        exit(assets = previewRedeem(shares), shares, to, owner);
    }

    function enter(uint256 assets, uint256 shares, address to) private {
        asset.transferFrom(msg.sender, address(this), assets);
        issue(to, shares);
    }

    function exit(uint256 assets, uint256 shares, address to, address owner) private {
        if (msg.sender != owner) allowance[owner][msg.sender] -= shares;
        destroy(owner, shares);
        asset.transfer(to, assets);
    }
}

contract Deeds {
    mapping(uint256 => address) owners;
    mapping(address => uint256) public balanceOf;
    mapping(uint256 => address) public getApproved;
    mapping(address => mapping(address => bool)) public isApprovedForAll;

    function ownerOf(uint256 id) public view returns (address owner) {
        require((owner = owners[id]) != address(0));
    }

    function mint(uint256 id) external {
        require(owners[id] == address(0));
        owners[id] = msg.sender;
        balanceOf[msg.sender]++;
    }

    function burn(uint256 id) external {
        require(ownerOf(id) == msg.sender);
        delete owners[id];
        delete getApproved[id];
        balanceOf[msg.sender]--;
    }

    function approve(address spender, uint256 id) external {
        require(ownerOf(id) == msg.sender);
        getApproved[id] = spender;
    }

    function setApprovalForAll(address operator, bool approved) external {
        isApprovedForAll[msg.sender][operator] = approved;
    }

    function transferFrom(address from, address to, uint256 id) public {
        require(from == ownerOf(id) && to != address(0));
        require(msg.sender == from || msg.sender == getApproved[id] || isApprovedForAll[from][msg.sender]);
        getApproved[id] = address(0);
        owners[id] = to;
        balanceOf[from]--;
        balanceOf[to]++;
    }

    function safeTransferFrom(address from, address to, uint256 id) external {
        require(to.code.length == 0, "no hook");
        transferFrom(from, to, id);
    }
}

contract Items {
    mapping(address => mapping(uint256 => uint256)) public balanceOf;
    mapping(address => mapping(address => bool)) public isApprovedForAll;

    function mint(uint256 id, uint256 amount) external {
        balanceOf[msg.sender][id] += amount;
    }

    function balanceOfBatch(address[] calldata owners, uint256[] calldata ids) external view returns (uint256[] memory all) {
        all = new uint256[](ids.length);
        for (uint256 i; i < ids.length; i++) all[i] = balanceOf[owners[i]][ids[i]];
    }

    function setApprovalForAll(address operator, bool approved) external {
        isApprovedForAll[msg.sender][operator] = approved;
    }

    function safeTransferFrom(address from, address to, uint256 id, uint256 amount, bytes calldata) public {
        require(msg.sender == from || isApprovedForAll[from][msg.sender], "not allowed");
        require(to != address(0) && to.code.length == 0);
        balanceOf[from][id] -= amount;
        balanceOf[to][id] += amount;
    }

    function safeBatchTransferFrom(address from, address to, uint256[] calldata ids, uint256[] calldata amounts, bytes calldata data) external {
        for (uint256 i = 0; i < ids.length; i++) safeTransferFrom(from, to, ids[i], amounts[i], data);
    }
}
