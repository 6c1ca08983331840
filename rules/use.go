package rules

import (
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
	if g == nil || g.uses == nil || use > AIUserInput {
		return true, Rule{}
	}
	return g.uses[use].Match(url)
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
	block   section // the block's number, or 0 above every group
	path    string  // in normal form
	length  uint32  // 0 if the line gives no path
	answers [useCount]answer
	ietf    bool // it is a Content-Usage line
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
	s, path, pairs := signal{path: "/", ietf: l.key == keyContentUsage}, "", l.value
	if strings.HasPrefix(pairs, "/") || strings.HasPrefix(pairs, "*") {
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
				lint.line(l.number, warnUsePath, l.text)
				return signal{path: "/", rule: l.rule()}
			}
			if m[2] != "use" && !strings.Contains(separator, ";") {
				lint.line(l.number, warnUnknownUse, pair, strings.Join(words.labels[:], ", "))
			}
			fixed = append(fixed, pair)
			continue
		}
		if s.answers[use] != unstated {
			lint.line(l.number, warnRepeatedUse, l.text, words.labels[use])
		}
		if s.answers[use] = findAnswer(m[3]); s.answers[use] == unstated {
			lint.line(l.number, warnUnknownAnswer, pair, words.labels[use]+"="+words.answers[yes], words.labels[use]+"="+words.answers[no])
			continue
		}
		right := words.labels[use] + "=" + words.answers[s.answers[use]]
		if pair != right || i > 0 && !strings.Contains(separator, ",") {
			l.typos |= typoSpelling
		}
		fixed = append(fixed, right)
	}
	if strings.Trim(pairs, ",; \t") == "" {
		lint.line(l.number, warnNoUse, l.text, words.labels[AITraining]+"="+words.answers[no])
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

// useIndex compiles what the signals say of one use, as if "no" were Disallow.
// Blocks stand in for sections: to the IETF's draft a signal is a rule, so it
// ends the list of agents above it.
func useIndex(signals []signal, use Use) *index {
	rules, patterns := make([]Rule, len(signals)), make([]pattern, len(signals))
	for i, s := range signals {
		said := s.answers[use]
		patterns[i] = pattern{
			text: s.path, rule: uint32(i), section: s.block,
			// The answer breaks a tie before Allow can.
			length: s.length*uint32(answerCount) + uint32(said),
			// A line that is silent on the use still hides the shorter ones.
			implied: said == unstated,
		}
		if said != unstated {
			rules[i] = s.rule
		}
		if said == no {
			patterns[i].effect = disallows
		}
	}
	return newIndex(rules, patterns)
}

// addUses gives each group one more for each use, which Permits matches.
func (f *File) addUses(agents []agentLine, signals []signal, lint *linter) {
	if len(signals) == 0 {
		return
	}
	agents = slices.Clone(agents)
	for i, a := range agents {
		agents[i].block = &block{section: a.block.number}
	}
	ofUsers := slices.DeleteFunc(slices.Clone(signals), func(s signal) bool { return s.ietf && s.answers[AIInput] == no })
	for use := range AIUserInput + 1 {
		var byUse File
		var x *index
		if use == AIUserInput {
			x = useIndex(ofUsers, AIInput)
		} else {
			x = useIndex(signals, use)
		}
		byUse.addGroups(agents, x)
		for id, g := range f.groups {
			if g.uses == nil {
				g.uses = new([AIUserInput + 1]*Group)
			}
			g.uses[use] = byUse.groups[id]
		}
		if use == AIUserInput {
			break // its lines were checked as those of AIInput
		}
		findContradictions(&byUse, agents, x, func(loser, winner Rule) {
			lint.line(loser.Line, warnUseOverruled, loser.Text, use.String(), winner.Text, winner.Line)
		})
	}
	lint.hiddenSignals(signals)
}
