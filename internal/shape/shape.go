// Package shape sorts URLs into a few kinds, each named by the robots.txt pattern that matches it.
//
// A pattern keeps only short, plain words of a URL, so it holds no secret and nothing that needs escaping.
package shape

import (
	_ "embed" // for the words
	"strings"

	"github.com/BurntSushi/toml"
)

// Shape is a kind of URL.
type Shape struct {
	Pattern string // such as /*/*/blame/ or /*?action=history
	// View is set if its words show it to be a history, an export, a search or the like, and no article.
	View bool
}

// The shapes that say nothing of their URLs.
const (
	Front = "/$"
	Other = "/*"
)

const (
	maxDepth = 6
	maxWord  = 16
	// maxParameters bounds the work on a long query.
	maxParameters = 16
)

// role is a set of the lists in words.toml.
type role uint8

const (
	view role = 1 << iota
	deepView
	tree
	selector
	action
	parameter
	tracking
)

//go:embed words.toml
var wordLists string

var roles = func() map[string]role {
	var lists map[string][]string
	if _, err := toml.Decode(wordLists, &lists); err != nil {
		panic(err)
	}
	roles := map[string]role{}
	for list, r := range map[string]role{
		"views": view, "deep_views": deepView, "trees": tree, "selectors": selector, "actions": action, "parameters": parameter, "tracking": tracking,
	} {
		for _, word := range lists[list] {
			roles[word] |= r
		}
	}
	return roles
}()

// Of takes a path and query.
func Of(target string) Shape {
	path, query, _ := strings.Cut(target, "?")
	s := ofPath(path, query != "")
	if s.View || query == "" {
		return s
	}
	return s.withQuery(query)
}

func ofPath(path string, hasQuery bool) Shape {
	if path == "/" {
		return Shape{Pattern: Front}
	}
	s, afterNumber := Shape{Pattern: Other}, false
	rest, more := strings.CutPrefix(path, "/")
	for depth := 0; more && depth < maxDepth; depth++ {
		var segment string
		segment, rest, more = strings.Cut(rest, "/")
		end := "$"
		if namespace, _, ok := strings.Cut(segment, ":"); ok {
			segment, end = segment[:len(namespace)+1], ""
		} else if more {
			end = "/"
		} else if hasQuery {
			end = "?"
		}
		anywhere := func() string { return "/" + strings.Repeat("*/", depth) + segment + end }
		switch r := roles[segment]; {
		case r&view != 0, r&deepView != 0 && depth > 0:
			return Shape{anywhere(), true}
		case r&tree != 0 && depth > 0 && more && hasQuery:
			return Shape{anywhere() + "*?", true}
		// Forgejo's /src/commit/ is an old version, but below that the words are files' names.
		case r&tree != 0 && depth > 0 && more && !strings.HasPrefix(rest, "commit/"):
			return Shape{Pattern: anywhere()}
		case depth == 0 && isName(segment) && (more || hasQuery):
			s.Pattern = path[:len(path)-len(rest)]
		case afterNumber && s.Pattern != Other && len(segment) > 2 && word(segment) == segment:
			// What follows an item's number is what to do with it, as in /items/7/reviews.
			return Shape{Pattern: s.Pattern + "*/" + segment}
		}
		afterNumber = segment != "" && strings.Trim(segment, "0123456789") == ""
	}
	return s
}

// withQuery narrows a shape by the parameter that says most.
func (s Shape) withQuery(query string) Shape {
	var chosen, separator string
	for n, before := 0, "?"; query != "" && n < maxParameters; n, before = n+1, "&" {
		var pair string
		pair, query, _ = strings.Cut(query, "&")
		name := word(pair)
		// A name may go on, as in filter_color.
		if name == "" || !strings.HasPrefix(pair[len(name):], "=") && !strings.HasPrefix(pair[len(name):], "_") {
			continue
		}
		head, value := pair[:len(name)+1], pair[len(name)+1:]
		switch r := roles[name]; {
		case r&selector != 0 && roles[word(value)]&(view|deepView|action) != 0:
			return Shape{Other + before + head + word(value), true}
		case strings.HasPrefix(value, "Special:"):
			return Shape{Other + before + head + "Special:", true}
		case s.View || r&tracking != 0:
		case r&parameter != 0:
			chosen, separator, s.View = head, before, true
		case r&selector != 0 && word(value) == value:
			chosen, separator = pair, before
		case chosen == "":
			chosen, separator = head, before
		}
	}
	base := strings.TrimSuffix(s.Pattern, "$")
	switch isFolder := strings.Contains(base[1:], "/"); {
	case chosen == "":
	case base == Other:
		s.Pattern = base + separator + chosen
	case isFolder:
		s.Pattern = base + "*" + separator + chosen
	case separator == "&":
		s.Pattern = base + "?*&" + chosen
	default:
		s.Pattern = base + "?" + chosen
	}
	return s
}

// word returns the small letters that s begins with, unless they are too many for a word.
func word(s string) string {
	n := 0
	for n < len(s) && 'a' <= s[n] && s[n] <= 'z' {
		if n++; n > maxWord {
			return ""
		}
	}
	return s[:n]
}

// isName reports whether s reads like the name of a folder or a script, which no token does.
func isName(s string) bool {
	for i, c := range []byte(s) {
		if (c < 'a' || c > 'z') && (i > 0 || c < 'A' || c > 'Z') && c != '-' && c != '_' && c != '.' {
			return false
		}
	}
	return s != "" && len(s) <= maxWord
}

// Opening returns the pattern of an Allow line that reopens those of the shape's URLs
// that hold mark, as target does. It is the longer one, and so it wins.
func (s Shape) Opening(target, mark string) string {
	last := strings.LastIndexByte(s.Pattern, '*') + 1
	head, tail := s.Pattern[:last], s.Pattern[last:]
	if head != "" && strings.Index(target, mark) < strings.LastIndex(target, tail) && tail != "" {
		return head + mark + "*" + tail
	}
	return strings.TrimRight(s.Pattern, "*$") + "*" + mark
}

// Example returns a URL that a pattern matches.
func Example(pattern string) string {
	return strings.ReplaceAll(strings.TrimSuffix(pattern, "$"), "*", "x")
}
