package rules

import (
	"math"
	"strings"
)

// parseLines reads a file written on one line, with "; " between its lines.
// "User-agent: *" comes first unless the text starts with "!".
func parseLines(text string) *File {
	text, bare := strings.CutPrefix(text, "!")
	if !bare {
		text = "User-agent: *; " + text
	}
	return Parse([]byte(strings.ReplaceAll(text, "; ", "\n")))
}

// allRules is every Allow and Disallow line of a file, whomever it binds.
type allRules struct {
	patterns []pattern
	tree     tree
}

func rulesOf(body []byte) *allRules {
	text, _ := plainText(body)
	p := parser{headed: map[string]*tree{}}
	p.read(text)
	all := &allRules{patterns: p.patterns[access]}
	for _, pat := range all.patterns {
		all.tree.add(pat)
	}
	return all
}

// agree reports whether a search of the tree finds the same for a URL as trying each pattern does.
func (all *allRules) agree(url string) bool {
	s, target := search{budget: math.MaxInt}, string(appendNormalTarget(nil, url))
	s.walk(&all.tree.root, target)
	var want ranks
	for _, p := range all.patterns {
		if slowMatch(p.text, target) {
			want[p.effect] = max(want[p.effect], p.rank())
		}
	}
	return s.best == want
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
