package agent

import (
	"slices"
	"strings"
)

// OptOutTokens returns the robots.txt names that ask the bots of these purposes to stay away, in
// the catalogue's order: one for each bot, and for AITraining also names such as Google-Extended.
// It leaves out any that a search engine would take for its own, so Search yields none.
func (c *Catalog) OptOutTokens(purposes []Purpose) []string {
	entries, searched := c.Entries(), map[string]bool{}
	for _, e := range entries {
		if e.Purpose == Search {
			for _, name := range slices.Concat(e.RobotsNames, e.FallbackNames, e.AlsoAllowedAs) {
				searched[productToken(name)] = true
			}
		}
	}
	var tokens []string
	for _, e := range entries {
		if slices.Contains(purposes, e.Purpose) && !searched[productToken(e.RobotsNames[0])] {
			tokens = append(tokens, e.RobotsNames[0])
		}
		if e.TrainingToken != "" && slices.Contains(purposes, AITraining) {
			tokens = append(tokens, e.TrainingToken)
		}
	}
	return tokens
}

// productToken is as much of a name as a crawler that keeps to RFC 9309 reads.
func productToken(name string) string {
	name = strings.ToLower(name)
	if rest := strings.TrimLeft(name, "abcdefghijklmnopqrstuvwxyz_-"); rest != name {
		return strings.TrimSuffix(name, rest)
	}
	return name
}
