package rules

import (
	"bytes"
	"maps"
	"slices"
	"strings"
	"sync"
)

// An automaton is an Aho-Corasick machine for the words of a file: the literal
// pieces of its patterns that follow a "*". It finds them all in one pass.
type automaton struct {
	plans []plan // parallel to index.patterns
	steps []word // the words of all plans, end to end

	// By state, in breadth-first order from the root, 0.
	label    []byte
	children []uint32 // a state's children end where the next state's begin
	fallback []uint32
	longest  []word // the longest word that ends in the state

	words []wordInfo // by word
	pool  sync.Pool  // of *queues
}

// A word is numbered from 1, so that 0 can mean none.
type word uint32

// wordInfo places a word in the tree where its parent is its longest suffix
// that is also a word. All of a word's ancestors end wherever it does, and there
// can be a thousand ("a", "aa", "aaa", ...). The tree is therefore cut into
// heavy paths that are numbered consecutively: the ancestors then form a few
// ranges, which a bit set searches 64 words at a time.
type wordInfo struct {
	length int
	top    word // the first word of this one's path
	above  word // the parent of top
}

// A plan is a pattern cut at its wildcards. Taking each word at its earliest
// place never loses a match, so a plan is followed without backtracking.
type plan struct {
	prefix   string
	suffix   string // what the URL must end with, after the words
	from, to uint32 // into automaton.steps
	exact    bool   // the URL must end with the prefix
}

func newAutomaton(patterns []pattern) *automaton {
	a := &automaton{plans: make([]plan, len(patterns))}
	var steps []string
	numbers := map[string]word{}
	for i := range patterns {
		text, anchored := strings.CutSuffix(patterns[i].text, "$")
		pieces := strings.Split(text, "*")
		p := plan{prefix: pieces[0], exact: anchored && len(pieces) == 1, from: uint32(len(steps))}
		if pieces = pieces[1:]; anchored && !p.exact {
			p.suffix, pieces = pieces[len(pieces)-1], pieces[:len(pieces)-1]
		}
		for _, piece := range pieces {
			numbers[piece] = 0
		}
		steps = append(steps, pieces...)
		p.to = uint32(len(steps))
		a.plans[i] = p
	}

	texts, parents := a.addStates(slices.Sorted(maps.Keys(numbers)))
	final := a.numberByPath(texts, parents)
	for state, w := range a.longest {
		a.longest[state] = final[w]
	}
	for w, text := range texts {
		numbers[text] = final[w]
	}
	a.steps = make([]word, len(steps))
	for i, text := range steps {
		a.steps[i] = numbers[text]
	}
	a.pool.New = func() any { return newQueues(len(a.words), len(a.plans)) }
	return a
}

// addStates builds the machine. It numbers the words provisionally, shortest
// first, and returns the text and the parent of each.
func (a *automaton) addStates(sorted []string) (texts []string, parents []word) {
	texts, parents = []string{""}, []word{0}
	a.label, a.fallback, a.longest = []byte{0}, []uint32{0}, []word{0}

	// Each state of a level stands for the words that start with its text.
	level, next := [][]string{sorted}, [][]string(nil)
	for depth := 0; len(level) > 0; depth++ {
		for _, below := range level {
			state := uint32(len(a.children))
			a.children = append(a.children, uint32(len(a.label)))
			for len(below) > 0 {
				c, end := below[0][depth], 1
				for end < len(below) && below[end][depth] == c {
					end++
				}
				var fallback uint32
				if state != 0 {
					fallback = a.advance(a.fallback[state], c)
				}
				longer, longest := below[:end], a.longest[fallback]
				if len(longer[0]) == depth+1 {
					texts, parents = append(texts, longer[0]), append(parents, longest)
					longer, longest = longer[1:], word(len(texts)-1)
				}
				a.label = append(a.label, c)
				a.fallback = append(a.fallback, fallback)
				a.longest = append(a.longest, longest)
				next, below = append(next, longer), below[end:]
			}
		}
		level, next = next, level[:0]
	}
	a.children = append(a.children, uint32(len(a.label)))
	return texts, parents
}

// numberByPath fills a.words, and returns each provisional word's final number.
func (a *automaton) numberByPath(texts []string, parents []word) []word {
	descendants := make([]int, len(texts))
	heaviest := make([]word, len(texts))
	for w := word(len(texts) - 1); w > 0; w-- {
		parent := parents[w]
		descendants[parent] += descendants[w] + 1
		if parent != 0 && (heaviest[parent] == 0 || descendants[w] > descendants[heaviest[parent]]) {
			heaviest[parent] = w
		}
	}
	final := make([]word, len(texts))
	a.words = make([]wordInfo, 1, len(texts))
	for head := range word(len(texts)) {
		top := word(len(a.words))
		for w := head; w != 0 && final[w] == 0; w = heaviest[w] {
			final[w] = word(len(a.words))
			a.words = append(a.words, wordInfo{len(texts[w]), top, final[parents[head]]})
		}
	}
	return final
}

func (a *automaton) advance(state uint32, c byte) uint32 {
	for {
		first := a.children[state]
		if i := bytes.IndexByte(a.label[first:a.children[state+1]], c); i >= 0 {
			return first + uint32(i)
		}
		if state == 0 {
			return 0
		}
		state = a.fallback[state]
	}
}
