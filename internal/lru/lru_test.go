package lru

import (
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"testing"
)

// A table of eight is one set, which must behave as an exact LRU list.
func TestOneSetAgreesWithAList(t *testing.T) {
	random := rand.New(rand.NewPCG(1, 2))
	table, values, recent := New[int, int](ways), map[int]int{}, []int(nil)
	for step := range 20_000 {
		key := random.IntN(14)
		others := slices.DeleteFunc(slices.Clone(recent), func(k int) bool { return k == key })
		switch random.IntN(4) {
		case 0:
			table.Delete(key)
			delete(values, key)
			recent = others
		case 1:
			got, ok := table.Get(key)
			if want, held := values[key]; got != want || ok != held {
				t.Fatalf("step %d: Get(%d) = %d, %v; want %d, %v", step, key, got, ok, want, held)
			}
			if ok {
				recent = slices.Concat(others, []int{key})
			}
		default:
			table.Update(key, func(v *int) { *v += step })
			values[key] += step
			if recent = slices.Concat(others, []int{key}); len(recent) > ways {
				delete(values, recent[0])
				recent = recent[1:]
			}
		}
		if got := maps.Collect(table.All()); !maps.Equal(got, values) {
			t.Fatalf("step %d: holds %v, want %v", step, got, values)
		}
	}
}

func TestFloodKeepsTheCapAndTheBusyKey(t *testing.T) {
	table := New[int, int](1000)
	for key := 1; key <= 100_000; key++ {
		table.Put(key, key)
		table.Update(0, func(v *int) { *v++ })
	}
	if held := maps.Collect(table.All()); len(held) != 1000 || held[0] != 100_000 {
		t.Errorf("holds %d entries and the busy key counts %d; want 1000 and 100000", len(held), held[0])
	}
}

func TestConcurrentUpdatesAddUp(t *testing.T) {
	table := New[string, int](64)
	var group sync.WaitGroup
	for range 8 {
		group.Go(func() {
			for range 1000 {
				table.Update("key", func(v *int) { *v++ })
			}
		})
	}
	group.Wait()
	if got, _ := table.Get("key"); got != 8000 {
		t.Errorf("got %d, want 8000", got)
	}
}

func TestNewKeysInAFullTableDoNotAllocate(t *testing.T) {
	table, key := New[[2]uint64, int](64), [2]uint64{}
	for ; key[0] < 1000; key[0]++ {
		table.Put(key, 0)
	}
	if n := testing.AllocsPerRun(1000, func() { key[0]++; table.Put(key, 1); table.Get(key) }); n != 0 {
		t.Errorf("%v allocations for each new key, want none", n)
	}
}
