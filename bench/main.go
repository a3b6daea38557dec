// Command bench measures bootstrap against shell scripts that do the same job, in the lab.
// See docs/contributing/benchmarks.md.
package main

import (
	"context"
	"errors"
	"flag"
	"fmt"
	"log"
	"os"
	"os/exec"
	"os/signal"
	"path/filepath"
	"slices"
	"strings"
	"syscall"
	"time"

	"github.com/bootstrap-k8s/bootstrap/lab"
)

func main() {
	b := &bench{rows: slices.Clone(allRows), sides: []string{oursName, peerName}}
	flag.Func("rows", "some of "+strings.Join(b.rows, ",")+" (default all)", chooseFrom(&b.rows))
	flag.Func("sides", "some of "+strings.Join(b.sides, ",")+" (default both)", chooseFrom(&b.sides))
	flag.IntVar(&b.rounds, "rounds", 3, "how often each side does each work; 0 only prints the table of -out")
	flag.StringVar(&b.binary, "binary", "bin/bootstrap", "the bootstrap to measure")
	flag.StringVar(&b.release, "release", "", "an earlier bootstrap, against which the row version is measured")
	flag.BoolVar(&b.portCheck, "port-check", false, "leave the peer's rke its port check")
	flag.StringVar(&b.labName, "name", "bench", "the lab's name")
	out := flag.String("out", filepath.Join("bin", "results", time.Now().Format("20060102-150405")), "the folder for samples, table and logs; one that has samples is added to")
	flag.Parse()
	log.SetFlags(log.Ltime)
	if err := run(b, *out); err != nil {
		fmt.Fprintln(os.Stderr, "bench:", err)
		os.Exit(1)
	}
}

// chooseFrom narrows a list to the comma-separated names in a flag.
func chooseFrom(list *[]string) func(string) error {
	known := *list
	return func(value string) error {
		*list = strings.Split(value, ",")
		for _, name := range *list {
			if !slices.Contains(known, name) {
				return fmt.Errorf("%q is not one of %s", name, strings.Join(known, ", "))
			}
		}
		return nil
	}
}

// findProgram makes a path absolute, since the jobs run in another folder.
func findProgram(path *string) (err error) {
	if *path, err = filepath.Abs(*path); err == nil {
		_, err = exec.LookPath(*path)
	}
	return err
}

func run(b *bench, out string) (err error) {
	if flag.NArg() > 0 {
		return fmt.Errorf("unexpected argument %q: choose rows with -rows", flag.Arg(0))
	}
	if b.results, err = openResults(out); err != nil {
		return err
	}
	if b.rounds > 0 {
		if b.release != "" {
			err = findProgram(&b.release)
		}
		if err := errors.Join(err, findProgram(&b.binary), lab.Available()); err != nil {
			return err
		}
		ctx, stop := signal.NotifyContext(context.Background(), os.Interrupt, syscall.SIGTERM)
		defer stop()
		log.Printf("writing to %s", out)
		err = b.run(ctx)
	}
	fmt.Print(table(b.results.samples))
	return err
}
