package agent

// maxPhrase bounds a name, and with it the work that one word of a User-Agent can cause.
const maxPhrase = 128

// phrases finds names, in any letter case, at a given place in a User-Agent.
//
// It is a trie with one level for each run of letters and digits, flattened into a
// map from the hash of the text so far. Most words miss at the first look-up, and
// the cost does not grow with the number of names.
type phrases[T any] map[uint64]*phrase[T]

type phrase[T any] struct {
	text      string // empty where only longer phrases pass through
	value     T
	continues bool
}

// The 64-bit FNV-1a hash. Every hit is compared with its text, so a collision
// cannot make one name pass for another.
const (
	hashStart uint64 = 14695981039346656037
	hashPrime uint64 = 1099511628211
)

// hashRun adds to h whatever comes before the next run of letters and digits, and that run.
func hashRun(h uint64, s string, i int) (sum uint64, end int) {
	for ; i < len(s) && !isAlnum(s[i]); i++ {
		h = (h ^ uint64(s[i])) * hashPrime
	}
	for ; i < len(s) && isAlnum(s[i]); i++ {
		h = (h ^ uint64(folded[s[i]])) * hashPrime
	}
	return h, i
}

// set adds or replaces a phrase, which must begin and end with a letter or digit.
func (p phrases[T]) set(text string, value T) {
	for h, i := hashStart, 0; i < len(text); {
		h, i = hashRun(h, text, i)
		node := p[h]
		if node == nil {
			node = new(phrase[T])
			p[h] = node
		}
		if i < len(text) {
			node.continues = true
		} else {
			node.text, node.value = text, value
		}
	}
}

// longest returns the longest phrase that s starts with, or nil.
// Unless partial is set, the phrase must end where a word does.
func (p phrases[T]) longest(s string, partial bool) *phrase[T] {
	var found *phrase[T]
	for h, i := hashStart, 0; i < len(s); {
		h, i = hashRun(h, s, i)
		node := p[h]
		if node == nil {
			break
		}
		if len(node.text) == i && (partial || endsName(s, i)) && hasPrefixFold(s, node.text) {
			found = node
		}
		if !node.continues {
			break
		}
	}
	return found
}

// get returns the phrase that is exactly text, or nil.
func (p phrases[T]) get(text string) *phrase[T] {
	if found := p.longest(text, false); found != nil && len(found.text) == len(text) {
		return found
	}
	return nil
}

// endsName reports whether a name may end before s[i]: at the end of a word, or
// where a version is joined on, as in Nutch-1.10.
func endsName(s string, i int) bool {
	if !isJoiner(at(s, i)) || !isAlnum(at(s, i+1)) {
		return true
	}
	digits := i + 1
	for isDigit(at(s, digits)) {
		digits++
	}
	return digits > i+1 && at(s, digits) == '.'
}
