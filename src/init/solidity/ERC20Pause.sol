/// Leave this out if the pause is not meant to stop transfers.
abstract contract HarnessERC20Pause is HarnessERC20 {
    function erc20_noTransferWhilePaused(uint8 from, uint8 to, uint256 amount) external {
        bool paused = ask(targetAddress, abi.encodeWithSignature("paused()")) != 0;
        vm.prank(userAt(from));
        require(erc20().transfer(userAt(to), amount));
        assert(!paused || amount == 0);
    }
}
