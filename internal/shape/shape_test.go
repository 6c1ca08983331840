package shape

import (
	"regexp"
	"strings"
	"testing"

	"github.com/caddygatekeeper/caddy-gatekeeper/rules"
)

var cases = map[string]Shape{
	"/":                                    {Front, false},
	"/?utm_source=news":                    {Front, false},
	"/about":                               {Other, false},
	"/wiki/Ada_Lovelace":                   {"/wiki/", false},
	"/history/rome":                        {"/history/", false},
	"/doku.php?id=history":                 {"/doku.php?id=", false},
	"/index.php?t=7&action=showpost":       {"/index.php?*&action=showpost", false},
	"/items/7/reviews":                     {"/items/*/reviews", false},
	"/tools/tree/src/log/a.c":              {"/*/tree/", false},
	"/ada/tools/src/branch/main/diff/a.c":  {"/*/*/src/", false},
	"/reset/Zm9vYmFyYmF6cXV4":              {"/reset/", false},
	"/Zm9vYmFyYmF6/a?Zm9vYmFy=":            {Other, false},
	"/feed/abcdefghijkl.xml?key=secret":    {"/feed/*?key=", false},
	"/a;jsessionid=0123/b":                 {Other, false},
	"/ada/tools/blame/main/a.c":            {"/*/*/blame/", true},
	"/ada/tools/src/commit/0123abc/a.c":    {"/*/*/*/commit/", true},
	"/tools/tree/a.c?id=0123abc":           {"/*/tree/*?", true},
	"/_export/raw/bees":                    {"/_export/", true},
	"/tools/log":                           {"/*/log$", true},
	"/search?q=my+illness":                 {"/search?", true},
	"/?s=my+illness":                       {"/?s=", true},
	"/wiki/Ada?action=history":             {"/*?action=history", true},
	"/wiki/Special:RecentChanges":          {"/*/Special:", true},
	"/w/index.php?title=Special:Log":       {"/*?title=Special:", true},
	"/doku.php?id=a&rev=17&do=export_raw":  {"/*&do=export", true},
	"/doku.php?id=a&rev=17":                {"/doku.php?*&rev=", true},
	"/shop/shoes?page=2&filter_colour=red": {"/shop/*&filter_", true},
}

func TestOf(t *testing.T) {
	for target, want := range cases {
		if got := Of(target); got != want {
			t.Errorf("%s: got %v, want %v", target, got, want)
		}
	}
}

func allowed(lines, target string) bool {
	return rules.Parse([]byte("User-agent: *\n"+lines)).Allowed("bot", target)
}

func TestAnOpeningWinsForItsURLsAlone(t *testing.T) {
	for target, mark := range map[string]string{
		"/w/index.php?title=A&feed=atom&action=history": "atom",
		"/g/p/-/commits/main?format=atom":               "atom",
		"/tools/plain/logo.png":                         ".png",
		"/img/a.png?h=20":                               ".png",
		"/search?q=a&format=rss":                        "rss",
	} {
		s := Of(target)
		lines := "Disallow: " + s.Pattern + "\nAllow: " + s.Opening(target, mark)
		if !allowed(lines, target) || allowed(lines, strings.ReplaceAll(target, mark, "z")) {
			t.Errorf("%s under:\n%s", target, lines)
		}
	}
}

func FuzzOf(f *testing.F) {
	for target := range cases {
		f.Add(target)
	}
	safe, ordinary := regexp.MustCompile(`^/[A-Za-z/*?&=$:._-]{0,99}$`), regexp.MustCompile(`^(/[\w-][\w.:-]*)*/?(\?[\w=&]+)?$`)
	f.Fuzz(func(t *testing.T, target string) {
		s := Of(target)
		if !safe.MatchString(s.Pattern) {
			t.Errorf("%q has the pattern %q", target, s.Pattern)
		}
		if s.View && ordinary.MatchString(target) && allowed("Disallow: "+s.Pattern, target) {
			t.Errorf("%s does not match %s", s.Pattern, target)
		}
	})
}
