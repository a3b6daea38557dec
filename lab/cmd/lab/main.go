// Command lab builds, starts and enters the lab. See docs/contributing/lab.md.
package main

import (
	"cmp"
	"context"
	"errors"
	"flag"
	"fmt"
	"os"
	"os/exec"
	"strconv"
	"strings"
	"syscall"

	"github.com/bootstrap-k8s/bootstrap/lab"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/build"
	"github.com/bootstrap-k8s/bootstrap/lab/internal/cache"
)

const usage = `usage: lab [-name NAME] [-direct] [-two-interfaces] [-delay 50ms] [-uplink 100] COMMAND

  build [PART...]         fetch and build what is missing or out of date
  up [N]                  start a jump host and N fresh nodes (3), replacing the lab of that name
  link                    give a running lab the link of -delay and -uplink; with neither, a plain one
  down                    end the lab and delete its machines
  laptop COMMAND...       run a command on the laptop
  on MACHINE COMMAND...   run a command as root on jump, node1, node2, ...
`

func main() {
	options := lab.Options{Nodes: 3, Keep: true}
	flag.StringVar(&options.Name, "name", cmp.Or(os.Getenv("BOOTSTRAP_LAB_NAME"), "default"), "which lab, when several run at once ($BOOTSTRAP_LAB_NAME)")
	flag.BoolVar(&options.Direct, "direct", false, "for up: the laptop reaches the nodes' port 22 without the jump host")
	flag.BoolVar(&options.TwoInterfaces, "two-interfaces", false, "for up: the machines are also on a private network")
	flag.DurationVar(&options.Link.RoundTrip, "delay", 0, "for up and link: the round trip between the laptop and everything else")
	flag.IntVar(&options.Link.UpMegabits, "uplink", 0, "for up and link: the Mbit/s that the laptop may send")
	flag.Usage = func() {
		fmt.Fprint(os.Stderr, usage, "\n")
		flag.PrintDefaults()
	}
	flag.Parse()
	if err := run(context.Background(), options, flag.Args()); err != nil {
		fmt.Fprintln(os.Stderr, "lab:", err)
		os.Exit(1)
	}
}

func run(ctx context.Context, options lab.Options, args []string) error {
	switch command := flag.Arg(0); {
	case command == "build":
		return buildParts(ctx, args[1:])
	case command == "up" && len(args) <= 2:
		return up(ctx, options, args[1:])
	case command == "link" && len(args) == 1:
		return setLink(ctx, options)
	case command == "down" && len(args) == 1:
		return down(options.Name)
	case command == "laptop" && len(args) >= 2:
		return enter(ctx, options.Name, "laptop", args[1:])
	case command == "on" && len(args) >= 3:
		return enter(ctx, options.Name, args[1], args[2:])
	}
	return fmt.Errorf("no such command\n%s", strings.TrimSpace(usage))
}

func buildParts(ctx context.Context, names []string) error {
	source, err := exec.CommandContext(ctx, "go", "list", "-find", "-f", "{{.Dir}}", "github.com/bootstrap-k8s/bootstrap/lab").Output()
	if err != nil {
		return fmt.Errorf("finding the recipes: %w: run this in the project's checkout, with go on PATH", err)
	}
	builder := build.Builder{Cache: cache.Default(), Source: strings.TrimSpace(string(source)), Progress: os.Stderr}
	return builder.Build(ctx, names...)
}

func up(ctx context.Context, options lab.Options, args []string) (err error) {
	if len(args) == 1 {
		if options.Nodes, err = strconv.Atoi(args[0]); err != nil {
			return fmt.Errorf("%q is not a number of nodes", args[0])
		}
	}
	if err := options.Validate(); err != nil {
		return err
	}
	if err := down(options.Name); err != nil {
		return err
	}
	l, err := lab.Up(ctx, options)
	if err != nil {
		return err
	}
	for _, m := range l.Machines() {
		fmt.Printf("%-6s %s\n", m.Name, strings.TrimSpace(m.Address+" "+m.PrivateAddress))
	}
	fmt.Printf("%-6s %s\n%-6s %s\n", "user", lab.User, "key", l.KeyPath)
	return nil
}

func setLink(ctx context.Context, options lab.Options) error {
	l, err := lab.Open(options.Name)
	if err != nil {
		return err
	}
	return l.SetLink(ctx, options.Link)
}

func down(name string) error {
	l, err := lab.Open(name)
	if errors.Is(err, lab.ErrNotUp) {
		return nil
	}
	if err != nil {
		return err
	}
	return l.Down()
}

func enter(ctx context.Context, name, host string, command []string) error {
	l, err := lab.Open(name)
	if err != nil {
		return err
	}
	if host == "laptop" {
		return become(l.Laptop(ctx, command[0], command[1:]...))
	}
	for _, m := range l.Machines() {
		if m.Name == host {
			return become(m.Command(ctx, command[0], command[1:]...))
		}
	}
	return fmt.Errorf("no machine is named %q: lab %s has jump and %d nodes, from node1", host, name, len(l.Nodes))
}

// become replaces this process, so that the terminal, signals and exit code are the command's.
func become(cmd *exec.Cmd) error {
	if cmd.Err != nil {
		return cmd.Err
	}
	return syscall.Exec(cmd.Path, cmd.Args, cmd.Environ())
}
