package rules

import (
	"flag"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"

	"pgregory.net/rapid"
)

type modelLine struct{ key, value string }

var needsNormalizing = regexp.MustCompile(`%[0-9a-fA-F]{2}|[^!-\x7f]|[*$]`)

func slowNormal(s string) string {
	return needsNormalizing.ReplaceAllStringFunc(s, func(m string) (escaped string) {
		if m[0] == '%' {
			c, _ := strconv.ParseUint(m[1:], 16, 8)
			if isUnreserved(byte(c)) {
				return string(rune(c))
			}
			return strings.ToUpper(m)
		}
		for _, c := range []byte(m) {
			escaped += fmt.Sprintf("%%%02X", c)
		}
		return escaped
	})
}

func slowAllowed(rules []modelLine, url string) bool {
	allow, longest := true, 0
	for _, r := range rules {
		path, anchored := strings.CutSuffix(r.value, "$")
		pieces := strings.Split(path, "*")
		length := len(pieces) - 1 - 2*strings.Count(path, "$")
		for i, piece := range pieces {
			length += len(slowNormal(piece))
			pieces[i] = regexp.QuoteMeta(slowNormal(piece))
		}
		expr := "^" + strings.Join(pieces, ".*")
		if anchored {
			expr += "$"
			length++
		}
		if regexp.MustCompile(expr).MatchString(slowNormal(url)) && (length > longest || length == longest && r.key == "Allow") {
			allow, longest = r.key == "Allow", length
		}
	}
	return allow
}

// slowRules returns an agent's rules under one reading of Crawl-delay.
func slowRules(file []modelLine, agent string, delayEndsGroup bool) (rules []modelLine) {
	if !slices.Contains(file, modelLine{"User-agent", agent}) {
		agent = "*"
	}
	var mine, ended bool
	for _, l := range file {
		switch l.key {
		case "User-agent":
			mine, ended = l.value == agent || mine && !ended, false
		case "Crawl-delay":
			ended = ended || delayEndsGroup
		default:
			ended = true
			if mine {
				rules = append(rules, l)
			}
		}
	}
	return rules
}

func joined(most int, pieces ...string) *rapid.Generator[string] {
	return rapid.Map(rapid.SliceOfN(rapid.SampledFrom(pieces), 0, most), func(s []string) string { return strings.Join(s, "") })
}

func seedRapid(t *testing.T) {
	t.Helper()
	for name, value := range map[string]string{"rapid.seed": "9309", "rapid.checks": "600"} {
		if f := flag.Lookup(name); f.Value.String() == f.DefValue {
			if err := f.Value.Set(value); err != nil {
				t.Fatal(err)
			}
		}
	}
}

func TestMatchAgreesWithSlowMatcher(t *testing.T) {
	seedRapid(t)
	paths := joined(7, "a", "*", "b", "a", "*", "/", "ab", "$", "?", "%61", "%2f", "é", "%")
	urls := joined(14, "a", "b", "a", "/", "ab", "$", "*", "?", "%62", "%2F", "%c3%a9", "é", "%")
	lines := rapid.Custom(func(t *rapid.T) modelLine {
		switch key := rapid.SampledFrom([]string{"Disallow", "Allow", "Disallow", "User-agent", "Crawl-delay"}).Draw(t, "key"); key {
		case "User-agent":
			return modelLine{key, rapid.SampledFrom([]string{"*", "a", "b"}).Draw(t, "name")}
		case "Crawl-delay":
			return modelLine{key, "1"}
		default:
			return modelLine{key, rapid.SampledFrom([]string{"/", "/*", "*"}).Draw(t, "start") + paths.Draw(t, "path")}
		}
	})
	rapid.Check(t, func(t *rapid.T) {
		file := append([]modelLine{{"User-agent", "*"}}, rapid.SliceOfN(lines, 3, 30).Draw(t, "file")...)
		var body []byte
		for _, l := range file {
			body = fmt.Appendf(body, "%s: %s\n", l.key, l.value)
		}
		f := Parse(body)
		for _, agent := range []string{"a", "b", "c", "a", "c"} {
			url := "/" + urls.Draw(t, "url")
			want := slowAllowed(slowRules(file, agent, false), url) || slowAllowed(slowRules(file, agent, true), url)
			if f.Allowed(agent, url) != want {
				t.Fatalf("Allowed(%q, %q) = %v under\n%s", agent, url, !want, body)
			}
			if !rulesOf(body).agree(url) {
				t.Fatalf("the tree and its patterns differ for %q under\n%s", url, body)
			}
		}
	})
}
