BIN ?= bin
SLURM_COMMANDS := sbatch squeue sinfo scancel scontrol sacct sacctmgr
GO_BUILD := go build -trimpath -tags urfave_cli_no_docs -o $(BIN)/

.PHONY: build

# The commands and the supervisor are static, so that they start quickly and run
# anywhere. The daemons need cgo to look users up through NSS.
build:
	CGO_ENABLED=0 $(GO_BUILD) ./cmd/sluice ./cmd/sluice-stepd
	CGO_ENABLED=1 $(GO_BUILD) ./cmd/sluice-ctld ./cmd/sluice-noded
	@for name in $(SLURM_COMMANDS); do ln -sf sluice $(BIN)/$$name; done
