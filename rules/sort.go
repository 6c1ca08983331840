package rules

import "slices"

// A sort key is a few bytes of a pattern above its position. A file within MaxSize has far fewer patterns than positions.
const (
	keyBytes     = 5
	positionBits = 64 - 8*keyBytes
	positionMask = 1<<positionBits - 1
)

// sorted returns the patterns in order of their text; equal ones keep their order.
// It sorts integers, a few bytes at a time, since comparing the strings themselves
// took a quarter of the time of Parse.
func sorted(patterns []pattern) []pattern {
	keys := make([]uint64, len(patterns))
	for i := range keys {
		keys[i] = uint64(i)
	}
	sortFrom(patterns, keys, 0)
	result := make([]pattern, len(patterns))
	for i, key := range keys {
		result[i] = patterns[key&positionMask]
	}
	return result
}

// sortFrom orders patterns that agree up to depth. A normal form holds no zero byte, so zeros can pad it.
func sortFrom(patterns []pattern, keys []uint64, depth int) {
	for i, key := range keys {
		text, chunk := patterns[key&positionMask].text, uint64(0)
		for at := depth; at < depth+keyBytes; at++ {
			if chunk <<= 8; at < len(text) {
				chunk |= uint64(text[at])
			}
		}
		keys[i] = chunk<<positionBits | key&positionMask
	}
	slices.Sort(keys)
	for len(keys) > 1 {
		chunk, tied := keys[0]>>positionBits, 1
		for tied < len(keys) && keys[tied]>>positionBits == chunk {
			tied++
		}
		if ended := byte(chunk) == 0; tied > 1 && !ended {
			sortFrom(patterns, keys[:tied], depth+keyBytes)
		}
		keys = keys[tied:]
	}
}
