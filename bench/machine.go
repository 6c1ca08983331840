package main

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"runtime"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/rig"
)

func (b *bench) describeMachine() {
	fmt.Printf("## Machine\n\n")
	fmt.Printf("- %s, %d cores, %s of memory\n", lineOf("/proc/cpuinfo", "model name"), runtime.NumCPU(), lineOf("/proc/meminfo", "MemTotal"))
	fmt.Printf("- Linux %s on %s, load average %.4s at the start\n", lineOf("/proc/sys/kernel/osrelease", ""), runtime.GOARCH, lineOf("/proc/loadavg", ""))
	caddy, _, _ := strings.Cut(firstLine(b.Caddy("version")), " ")
	fmt.Printf("- %s, Caddy %s, checkout at %s\n", runtime.Version(), caddy, firstLine(rig.Command("git", "-C", b.Source, "describe", "--always", "--dirty")))
	fmt.Printf("- `%s`\n", strings.Join(append([]string{"go -C bench run ."}, os.Args[1:]...), " "))
}

const unknown = "unknown"

func lineOf(path, key string) string {
	text, _ := os.ReadFile(path) // a gap in the description is no reason to stop
	for line := range strings.Lines(string(text)) {
		if value, ok := strings.CutPrefix(line, key); ok {
			return strings.Trim(value, " \t\n:")
		}
	}
	return unknown
}

func firstLine(cmd *exec.Cmd) string {
	out, _ := cmd.Output() // as in lineOf
	line, _, _ := strings.Cut(string(out), "\n")
	return cmp.Or(line, unknown)
}
