package policy

import (
	"slices"
	"strings"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

var (
	// A site never means to serve these, nor anything in those that are folders.
	secretFiles = []string{".env", ".git", ".git-credentials", ".svn", ".hg", ".aws", ".ssh", ".htpasswd", ".netrc", ".npmrc"}
	// An editor's or an admin's copy of one of these is served as text, passwords and all.
	configFiles   = []string{"wp-config.php", "wp-config", "config.php", "configuration.php", "settings.php", "LocalSettings.php"}
	backupEndings = []string{"~", ".bak", ".backup", ".old", ".orig", ".save", ".swp", ".txt", "_bak"}
)

// IsProbe reports whether only somebody who looks for secrets would ask for the URL.
// The built-in paths are at the root alone, since a forge shows files of any name below it.
func (p *Policy) IsProbe(u *visit.URL) bool {
	served, _ := u.Served()
	first := served[min(1, len(served)):]
	if end := strings.IndexAny(first, "/?"); end >= 0 {
		first = first[:end]
	}
	return builtInProbe(first) || covers(p.probes, u)
}

// forgeViews are the segments below which a forge shows a repository's files, whatever their names.
var forgeViews = []string{"raw", "plain", "blob", "tree", "blame", "branch", "commit", "commits", "tag"}

// IsProbeInFolder reports whether the URL has a built-in probe's name below the root. That is no probe if a reader asks for it.
func (*Policy) IsProbeInFolder(u *visit.URL) bool {
	served, _ := u.Served()
	path, _, _ := strings.Cut(served, "?")
	for segment := range strings.SplitSeq(path, "/") {
		if probe := builtInProbe(segment); probe || slices.Contains(forgeViews, segment) {
			return probe
		}
	}
	return false
}

func builtInProbe(name string) bool {
	if !strings.Contains(name, ".") {
		return false
	}
	// Some apps publish their settings for the browser as /.env.js.
	if name[0] == '.' && (slices.Contains(secretFiles, name) || strings.HasPrefix(name, ".env.") && !strings.HasSuffix(name, ".js")) {
		return true
	}
	return slices.ContainsFunc(backupEndings, func(ending string) bool {
		original, found := strings.CutSuffix(name, ending)
		return found && (original == ".env" || slices.Contains(configFiles, strings.TrimPrefix(original, ".")))
	})
}
