package main

import (
	"fmt"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/bench/internal/stats"
)

func heading(title, introduction string) { fmt.Printf("\n## %s\n\n%s\n", title, introduction) }

func columns(names ...string) {
	fmt.Println()
	row(names...)
	fmt.Println(strings.Repeat("| --- ", len(names)) + "|")
}

// row prints at once, so that a long run shows its progress.
func row(cells ...string) { fmt.Println("| " + strings.Join(cells, " | ") + " |") }

func verdict(met bool) string {
	if met {
		return "met"
	}
	return "**not met**"
}

func quartiles(format string, s stats.Sample) string {
	return fmt.Sprintf(format+" to "+format, s.Quantile(0.25), s.Quantile(0.75))
}

func series(s stats.Sample) string {
	return strings.ReplaceAll(strings.Trim(fmt.Sprintf("%.0f", s), "[]"), " ", ", ")
}

const noData = "skipped: " + dataVariable + " is not set"
