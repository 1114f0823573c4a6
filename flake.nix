{
  description = "A fast smart-contract fuzzer that runs Medusa, Echidna and Foundry invariant suites";

  inputs.nixpkgs.url = "github:NixOS/nixpkgs/nixos-unstable";

  outputs =
    { self, nixpkgs }:
    let
      inherit (nixpkgs) lib;
      manifest = (lib.importTOML ./Cargo.toml).package;
      systems = [
        "x86_64-linux"
        "aarch64-linux"
        "aarch64-darwin"
      ];
      forEachSystem = make: lib.genAttrs systems (system: make system nixpkgs.legacyPackages.${system});
    in
    {
      packages = forEachSystem (
        _: pkgs: {
          default = pkgs.rustPlatform.buildRustPackage {
            pname = "medusa";
            inherit (manifest) version;
            src = self;
            cargoLock.lockFile = ./Cargo.lock;
            nativeBuildInputs = [ pkgs.installShellFiles ];
            # The tests fetch solc and forge from npm, which the sandbox forbids.
            doCheck = false;
            postInstall = ''
              $out/bin/medusa man man
              installManPage man/*.1
              installShellCompletion --cmd medusa \
                --bash <($out/bin/medusa completion bash) \
                --fish <($out/bin/medusa completion fish) \
                --zsh <($out/bin/medusa completion zsh)
            '';
            meta = {
              inherit (manifest) description;
              mainProgram = "medusa";
            };
          };
        }
      );

      devShells = forEachSystem (
        system: pkgs: {
          default = pkgs.mkShell {
            inputsFrom = [ self.packages.${system}.default ];
            packages = with pkgs; [
              actionlint
              clippy
              lcov
              nodejs
              openssl
              pre-commit
              redis
              rustfmt
              shellcheck
            ];
          };
        }
      );

      checks = forEachSystem (
        system: pkgs:
        let
          package = self.packages.${system}.default;
          check =
            name: nativeBuildInputs: script:
            pkgs.runCommand name { inherit nativeBuildInputs; } ''
              export HOME=$TMPDIR
              ${script}
              touch $out
            '';
        in
        {
          inherit package;
          format = check "medusa-format" [ pkgs.cargo pkgs.rustfmt ] ''
            cd ${self}
            cargo fmt --check
          '';
          example = check "medusa-example" [ package pkgs.solc ] ''
            cp ${./examples/vault/Vault.sol} Vault.sol
            status=0
            medusa fuzz Vault.sol --seed 1 --test-limit 100000 || status=$?
            test $status = 7
          '';
        }
      );
    };
}
