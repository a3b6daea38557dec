package main

import (
	"context"
	"debug/elf"
	"fmt"
	"os"
	"os/exec"
	"time"
)

const (
	// releaseName is the side of the earlier bootstrap in -release.
	releaseName = "release"
	// versionRepeats is how often a round runs each binary. A run is so short that it varies more than any other.
	versionRepeats = 10
)

// version alternates between the binaries, so that the host's load weighs on both alike.
func (b *bench) version(ctx context.Context) error {
	for range b.rounds * versionRepeats {
		if err := b.takeVersion(ctx, oursName, b.binary); err != nil {
			return err
		}
		if b.release != "" {
			if err := b.takeVersion(ctx, releaseName, b.release); err != nil {
				return err
			}
		}
	}
	return nil
}

// takeVersion runs on the host, so that entering the laptop is not counted.
func (b *bench) takeVersion(ctx context.Context, side, binary string) error {
	cmd, start := exec.CommandContext(ctx, binary, "version"), time.Now()
	if err := cmd.Run(); err != nil {
		return fmt.Errorf("%s version: %w", binary, err)
	}
	took, state := time.Since(start), cmd.ProcessState
	return b.results.add(sample{Work: workVersion, Side: side, Seconds: took.Seconds(),
		LaptopCPU: (state.UserTime() + state.SystemTime()).Seconds(), PeakMB: peakAtExit(state), BinaryMB: strippedMB(binary)})
}

// strippedMB is 0 for anything but a program without symbols, as `make build` and a release leave it.
func strippedMB(path string) float64 {
	program, err := elf.Open(path)
	if err != nil {
		return 0
	}
	defer func() { _ = program.Close() }()
	info, err := os.Stat(path)
	if err != nil || program.Section(".symtab") != nil {
		return 0
	}
	return float64(info.Size()) / 1e6
}
