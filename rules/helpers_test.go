package rules

import "strings"

// parseLines reads a file written on one line, with "; " between its lines.
// "User-agent: *" comes first unless the text starts with "!".
func parseLines(text string) *File {
	text, bare := strings.CutPrefix(text, "!")
	if !bare {
		text = "User-agent: *; " + text
	}
	return Parse([]byte(strings.ReplaceAll(text, "; ", "\n")))
}

// bySearch and bySweep each give the best ranks for a URL: the first as Match
// does, the second by the automaton alone.
func bySearch(g *Group, url string) [effects]rank {
	s := search{group: g}
	s.run(string(appendNormalTarget(nil, url)))
	return s.best
}

func bySweep(g *Group, url string) [effects]rank {
	s := search{group: g}
	g.index.automaton().sweep(&s, string(appendNormalTarget(nil, url)))
	return s.best
}
