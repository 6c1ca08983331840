package rules

import (
	"math/rand/v2"
	"slices"
	"strings"
	"testing"
)

func TestSortedAgreesWithAStableSort(t *testing.T) {
	random := rand.New(rand.NewPCG(5, 6))
	for range 200 {
		patterns := make([]pattern, random.IntN(80))
		for i := range patterns {
			text := strings.Repeat("/shared", random.IntN(3))
			for range random.IntN(7) {
				text += []string{"a", "b", "\x00"}[random.IntN(3)]
			}
			patterns[i].text, patterns[i].rule = string(appendNormal(nil, text)), uint32(i)
		}
		got := sorted(patterns)
		slices.SortStableFunc(patterns, func(a, b pattern) int { return strings.Compare(a.text, b.text) })
		if !slices.Equal(got, patterns) {
			t.Fatalf("got %v, want %v", got, patterns)
		}
	}
}
