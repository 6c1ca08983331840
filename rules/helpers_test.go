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

// bySearch and byEachPattern give the best ranks for a URL: the first as Match
// does, the second without the tree.
func bySearch(g *Group, url string) [effects]rank {
	s := search{group: g}
	s.run(string(appendNormalTarget(nil, url)))
	return s.best
}

func byEachPattern(g *Group, url string) [effects]rank {
	s, target := search{group: g}, string(appendNormalTarget(nil, url))
	for _, p := range g.index.patterns {
		if strength, ok := g.bindingOf(p.section); ok && slowMatch(p.text, target) {
			s.count(&p, strength)
		}
	}
	return s.best
}

func slowMatch(pattern, target string) bool {
	pieces := strings.Split(pattern, "*")
	// A target in normal form has no "$" of its own.
	rest, ok := strings.CutPrefix(target+"$", pieces[0])
	for i := 1; ok && i < len(pieces); i++ {
		_, rest, ok = strings.Cut(rest, pieces[i])
	}
	return ok
}
