package accesslog

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"testing"
	"time"

	"pgregory.net/rapid"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
)

func byTime(a, b Entry) int { return a.Time.Compare(b.Time) }

// logAt has a line for each offset in seconds. Its size field is the line's index.
func logAt(seconds ...int) (log []byte) {
	for i, second := range seconds {
		at := began.Add(time.Duration(second) * time.Second)
		log = fmt.Appendf(log, "192.0.2.7 - - [%s] \"GET / HTTP/1.1\" 200 %d \"-\" \"Bot\"\n", at.Format("02/Jan/2006:15:04:05 -0700"), i)
	}
	return log
}

func offsets(entries []Entry) (seconds []int) {
	for _, e := range entries {
		seconds = append(seconds, int(e.Time.Sub(began)/time.Second))
	}
	return seconds
}

func steps(from, step, count int) (seconds []int) {
	for i := range count {
		seconds = append(seconds, from+i*step)
	}
	return seconds
}

func TestJitteredLogsMergeAsAStableSortWould(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		var paths []string
		var want []int
		for file := range rapid.IntRange(1, 5).Draw(t, "files") {
			seconds := steps(rapid.IntRange(0, 20_000).Draw(t, "start"), rapid.IntRange(0, 100).Draw(t, "step"), rapid.IntRange(1, 200).Draw(t, "lines"))
			for i := range seconds {
				seconds[i] -= rapid.IntRange(0, 3000).Draw(t, "delay")
			}
			path := filepath.Join(dir, strconv.Itoa(file))
			if err := os.WriteFile(path, bytes.ReplaceAll(logAt(seconds...), []byte("Bot"), []byte{'a' + byte(file)}), 0o600); err != nil {
				t.Fatal(err)
			}
			paths, want = append(paths, path), append(want, seconds...)
		}
		slices.Sort(want)
		got, _, err := collect(nil, paths...)
		if err != nil || !slices.Equal(offsets(got), want) {
			t.Fatalf("got %v, %v", offsets(got), err)
		}
		shuffled, _, _ := collect(nil, rapid.Permutation(paths).Draw(t, "order")...)
		for i, e := range got {
			if e.UserAgent != shuffled[i].UserAgent {
				t.Fatal("the order of the paths matters")
			}
			if i > 0 && e.UserAgent == got[i-1].UserAgent && e.Time.Equal(got[i-1].Time) && e.Bytes < got[i-1].Bytes {
				t.Fatal("lines of the same time were swapped")
			}
		}
	})
}

func TestNoDisorderLosesALine(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		seconds := rapid.SliceOfN(rapid.IntRange(0, 100_000), 1, 300).Draw(t, "seconds")
		got, _, err := fromBytes(logAt(seconds...))
		if err != nil || !slices.Equal(slices.Sorted(slices.Values(offsets(got))), slices.Sorted(slices.Values(seconds))) {
			t.Fatalf("got %v, %v", offsets(got), err)
		}
	})
}

func TestConcatenatedLogsAreNotInterleaved(t *testing.T) {
	busy := slices.Concat(slices.Repeat([]int{0}, 100), slices.Repeat([]int{1}, 100), slices.Repeat([]int{60}, windowEntries))
	for name, part := range map[string][]int{"quiet": steps(0, 600, 100), "busy": busy} {
		want := slices.Repeat(part, 3)
		if got, _, err := fromBytes(logAt(want...)); err != nil || !slices.Equal(offsets(got), want) {
			t.Errorf("%s: the order changed (%v)", name, err)
		}
	}
}

func TestALongRequestDoesNotUpsetTheOthers(t *testing.T) {
	got, _, _ := fromBytes(logAt(0, 10_020, -5, 10_010, 10_030))
	if want := []int{0, -5, 10_010, 10_020, 10_030}; !slices.Equal(offsets(got), want) {
		t.Errorf("got %v, want %v", offsets(got), want)
	}
}

func TestTheWindowIsBoundedWhenTimeStandsStill(t *testing.T) {
	for size, most := range map[int]int{100: windowEntries, maxLine: windowBytes / maxLine} {
		w := window{release: func(*Entry) {}}
		for range 5 * windowEntries {
			w.add(&Entry{Request: visit.Request{Time: began}, lineSize: size})
		}
		if len(w.sorted) > most {
			t.Errorf("lines of %d bytes: %d are held", size, len(w.sorted))
		}
	}
}

// Each file is replaced at the last entry of the one before it. One that was open by then would keep its old lines.
func TestRotatedFilesAreOpenedInTurn(t *testing.T) {
	const files, lines = 100, 10
	logOf := func(day int) []byte { return logAt(steps(day*86400, 8000, lines)...) }
	var paths []string
	for day := range files {
		paths = append(paths, write(t, "access.log", logOf(day)))
	}
	var r reader
	logs, _ := r.resolve(paths)
	slices.Reverse(logs)
	entries := 0
	err := r.merge(t.Context(), logs, func(e *Entry) {
		if entries >= lines && e.UserAgent != "New" {
			t.Errorf("entry %d is from a file that was opened too soon", entries)
		}
		if entries++; entries%lines == 0 && entries < files*lines {
			day := entries / lines
			if err := os.Rename(write(t, "new.log", bytes.ReplaceAll(logOf(day), []byte("Bot"), []byte("New"))), paths[day]); err != nil {
				t.Error(err)
			}
		}
	})
	if entries != files*lines || err != nil {
		t.Errorf("%d entries, %v", entries, err)
	}
}
