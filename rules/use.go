package rules

import (
	"cmp"
	"regexp"
	"slices"
	"strconv"
	"strings"
)

// Use is what a crawler does with a page once it has it. A file speaks of uses
// in Cloudflare's Content-Signal lines and the IETF's Content-Usage lines.
type Use uint8

// The uses, with their labels in Content-Signal and in Content-Usage.
const (
	// AITraining is training or tuning a model: ai-train, train-ai.
	AITraining Use = iota
	// AIInput is giving the page to a model that answers from it: ai-input, ai-use.
	AIInput
	// Search is indexing the page, to link to it and quote it: search in both.
	Search
	// AIUserInput is AIInput of a page that a person asked for. It has no label of its own:
	// ai-input=no refuses it, and ai-use=n, which does not speak of such a fetch, does not.
	AIUserInput
	useCount = AIUserInput // of the uses that have a label
)

// String returns the use's label in a Content-Signal line.
func (u Use) String() string {
	if u == AIUserInput {
		u = AIInput
	}
	if u >= useCount {
		return "Use(" + strconv.Itoa(int(u)) + ")"
	}
	return contentSignal.labels[u]
}

// Permits reports whether the group leaves url open to a use, and by which
// line. The url is as for [Group.Match], which alone says whether it may be
// fetched at all.
//
// The Content-Signal and Content-Usage lines with the longest matching path
// decide alone, and among them "no" wins. If they say nothing of the use, or no
// line matches, it is permitted and the Rule is zero. A named group takes
// nothing from "*". Permits allocates no more than Match does.
func (g *Group) Permits(use Use, url string) (permitted bool, rule Rule) {
	if use > AIUserInput {
		return true, Rule{}
	}
	return g.match(use, url)
}

// An answer is what a line says of one use. At equal length the greater wins.
type answer uint8

const (
	unstated answer = iota
	yes
	no
	answerCount
)

// A vocabulary is the words of one kind of line.
type vocabulary struct {
	labels  [useCount]string
	answers [answerCount]string
}

var (
	contentSignal = vocabulary{[...]string{"ai-train", "ai-input", "search"}, [...]string{yes: "yes", no: "no"}}
	contentUsage  = vocabulary{[...]string{"train-ai", "ai-use", "search"}, [...]string{yes: "y", no: "n"}}
)

// A signal is a Content-Signal or Content-Usage line.
type signal struct {
	rule    Rule
	block   *block
	path    string // in normal form
	length  uint32 // 0 if the line gives no path
	answers [useCount]answer
}

// addSignal adds the line to the rules of each use, as if "no" were Disallow. To the IETF's draft
// it is a rule, so it ends the list of agents above it, and binds that block alone.
func (p *parser) addSignal(l *line) {
	s := readSignal(l, &p.linter)
	s.block = cmp.Or(p.block, &p.preamble)
	if p.block == nil {
		p.warn(l, `%s comes before any User-agent line: it is taken for "*" here, but crawlers may skip it; move it below "User-agent: *"`)
	} else {
		// Pasted at the end of a file, it lands in whichever group is last.
		if p.apart && p.hasRules && !p.block.star {
			p.warn(l, `%s stands apart, but binds only the group of %s above it; for all crawlers, move it below "User-agent: *"`, p.lastAgent().name)
		}
		p.closeBlock(l)
	}
	p.signals, p.rules = append(p.signals, s), append(p.rules, s.rule)
	for use, said := range append(s.answers[:], s.answers[AIInput]) {
		if Use(use) == AIUserInput && said == no && l.key == keyContentUsage {
			continue
		}
		// The answer breaks a tie before Allow can. A line that is silent on the use still hides the shorter ones.
		pat := pattern{text: s.path, length: s.length*uint32(answerCount) + uint32(said), block: s.block}
		if said == no {
			pat.effect = disallows
		}
		if said != unstated {
			pat.rule = uint32(len(p.rules) - 1)
			p.patterns[use] = append(p.patterns[use], pat)
		}
		if s.block.trees[use] == nil {
			s.block.trees[use] = new(tree)
		}
		s.block.trees[use].add(pat)
	}
}

// pairPattern finds each "label=value", and what separates it from the one before.
var pairPattern = regexp.MustCompile(`([,;\s]*)([^,;\s=]+)(?:\s*=\s*([^,;\s]*))?`)

// readSignal reads the value of l. The two vocabularies are easily mixed up, so
// either is taken in any letter case; l then gets the typo and the right value.
func readSignal(l *line, lint *linter) signal {
	words := &contentSignal
	if l.key == keyContentUsage {
		words = &contentUsage
	}
	s, path, pairs := signal{path: "/"}, "", l.value
	if isPath(pairs) {
		path = strings.FieldsFunc(pairs, func(c rune) bool { return c == ' ' || c == '\t' })[0]
		pairs = strings.TrimSpace(pairs[len(path):])
		s.path, s.length = normalPattern(path)
	}

	var fixed []string
	for i, m := range pairPattern.FindAllStringSubmatch(pairs, -1) {
		separator, pair := m[1], m[0][len(m[1]):]
		use, known := findUse(m[2])
		if !known {
			// Cloudflare's "use" says how much may be quoted, and a parameter
			// follows a ";". Neither opens or closes anything.
			if i == 0 && !strings.Contains(pair, "=") && len(pair) < len(pairs) && pairs[len(pair)] != ',' {
				// Likely a path without its "/", which must not become the whole site.
				lint.warn(l, `%s is ignored, since it starts with neither a path nor a use; a path starts with "/"`)
				return signal{path: "/", rule: l.rule()}
			}
			if m[2] != "use" && !strings.Contains(separator, ";") {
				lint.warnAt(l.number, `%s is ignored, since it names no known use; take one of %s`, pair, strings.Join(words.labels[:], ", "))
			}
			fixed = append(fixed, pair)
			continue
		}
		if s.answers[use] != unstated {
			lint.warn(l, `%s gives %s twice, and only the last counts; keep one`, words.labels[use])
		}
		if s.answers[use] = findAnswer(m[3]); s.answers[use] == unstated {
			lint.warnAt(l.number, `%s is ignored, since it says neither yes nor no; write %s or %s`,
				pair, words.labels[use]+"="+words.answers[yes], words.labels[use]+"="+words.answers[no])
			continue
		}
		right := words.labels[use] + "=" + words.answers[s.answers[use]]
		if pair != right || i > 0 && !strings.Contains(separator, ",") {
			l.typo = typoSpelling
		}
		fixed = append(fixed, right)
	}
	if strings.Trim(pairs, ",; \t") == "" {
		lint.warn(l, `%s names no use, so it refuses none; add one after a space, as in %s`, words.labels[AITraining]+"="+words.answers[no])
	}
	l.value = strings.TrimSpace(path + " " + strings.Join(fixed, ", "))
	s.rule = l.rule()
	return s
}

func findUse(label string) (Use, bool) {
	label = strings.ReplaceAll(lowerName(label), "_", "-")
	i := max(slices.Index(contentSignal.labels[:], label), slices.Index(contentUsage.labels[:], label))
	return Use(i), i >= 0
}

func findAnswer(value string) answer {
	value = lowerName(strings.Trim(value, `"`))
	return answer(max(0, slices.Index(contentSignal.answers[:], value), slices.Index(contentUsage.answers[:], value)))
}
