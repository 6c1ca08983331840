package policy

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

func checkPaths(option string, paths []string, example string) error {
	for _, path := range paths {
		if !strings.HasPrefix(path, "/") || strings.ContainsAny(path, "?#") || strings.ContainsFunc(path, unicode.IsControl) {
			return fmt.Errorf("%s %q is not a path; accepted: a path with no query, such as %s", option, path, example)
		}
		if strings.Trim(path, "/*") == "" {
			return fmt.Errorf("%s %q would catch the site's readers; accepted: a path that no visible link leads to, such as %s", option, path, example)
		}
	}
	return nil
}

// compilePaths writes paths as robots.txt rules, so that both read a URL's escapes alike.
func compilePaths(paths []string) *rules.Group {
	if len(paths) == 0 {
		return nil
	}
	var file strings.Builder
	file.WriteString("User-agent: *\n")
	for _, path := range paths {
		fmt.Fprintf(&file, "Disallow: %s$\n", strings.ReplaceAll(path, " ", "%20"))
	}
	return rules.Parse([]byte(file.String())).Group("*")
}

// IsTrap reports whether a trap option covers the URL's path.
func (p *Policy) IsTrap(u *visit.URL) bool { return covers(p.traps, u) }

func covers(paths *rules.Group, u *visit.URL) bool {
	if paths == nil {
		return false
	}
	served, _ := u.Served()
	path, _, _ := strings.Cut(served, "?")
	open, _ := paths.Match(path)
	return !open
}

// IgnoredTraps returns the traps that file leaves open to *, and that therefore catch nobody.
func (p *Policy) IgnoredTraps(file *rules.File) (ignored []string) {
	for _, path := range p.Traps {
		if open, _ := file.Group("*").Match(strings.ReplaceAll(path, "*", "x")); open {
			ignored = append(ignored, path)
		}
	}
	return ignored
}
