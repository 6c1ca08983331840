package filestore

import (
	"bytes"
	"encoding/binary"
	"encoding/json"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"

	bolt "go.etcd.io/bbolt"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger"
	lt "github.com/caddygatekeeper/caddy-gatekeeper/internal/ledger/ledgertest"
)

var (
	pageSize = os.Getpagesize()
	native   = binary.NativeEndian
)

const pageHeaderSize = 16

// soundFile has branch pages, free pages, and an unban of address 3 as its last commit.
func soundFile(t testing.TB) (raw []byte, bans int) {
	p := newPlace(t)
	s := p.start()
	s.BanMany(10, 60)
	fill(s)
	s.Close()
	raw = p.read()
	var size int64
	p.edit(func(tx *bolt.Tx) error {
		size = tx.Size()
		return nil
	})
	return raw[:size], 62
}

func (p place) setAside() []string {
	paths, err := filepath.Glob(p.path + ".damaged-*")
	must(p.t, err)
	return paths
}

func TestDamageIsSetAsideAndBansAreSalvaged(t *testing.T) {
	sound, bans := soundFile(t)
	latest := 0
	if native.Uint64(sound[pageSize+64:]) > native.Uint64(sound[64:]) {
		latest = pageSize
	}
	pageAt := func(raw []byte, metaOffset int) []byte {
		return raw[int(native.Uint64(raw[latest+pageHeaderSize+metaOffset:]))*pageSize:]
	}
	const unknown = -1
	for name, test := range map[string]struct {
		damage func([]byte) []byte
		bans   int
	}{
		"garbage":          {func([]byte) []byte { return bytes.Repeat([]byte("garbage "), 5000) }, 0},
		"one byte":         {func([]byte) []byte { return []byte{1} }, 0},
		"cut to a page":    {func(raw []byte) []byte { return raw[:pageSize] }, 0},
		"cut in half":      {func(raw []byte) []byte { return raw[:len(raw)/2] }, unknown},
		"both meta pages":  {func(raw []byte) []byte { clear(raw[:2*pageSize]); return raw }, bans},
		"latest meta page": {func(raw []byte) []byte { clear(raw[latest:][:pageSize]); return raw }, bans},
		"root page":        {func(raw []byte) []byte { clear(pageAt(raw, 16)[:pageHeaderSize]); return raw }, bans},
		"a page that points to itself": {func(raw []byte) []byte {
			const branchPage = 1
			root := pageAt(raw, 16)
			native.PutUint16(root[8:], branchPage)
			copy(root[pageHeaderSize+8:], root[:8])
			return raw
		}, bans},
		"an empty bucket's page": {func(raw []byte) []byte {
			const bucketHeader, pageFlags = 16, 8
			root := pageAt(raw, 16)
			root[bytes.Index(root, []byte("flags"))+len("flags")+bucketHeader+pageFlags] = 0
			return raw
		}, bans},
		"list of free pages": {func(raw []byte) []byte { native.PutUint16(pageAt(raw, 32)[10:], 0); return raw }, bans},
		"a vast overflow":    {func(raw []byte) []byte { native.PutUint32(pageAt(raw, 16)[12:], 1<<31); return raw }, bans},
		"a note":             {func(raw []byte) []byte { return bytes.ReplaceAll(raw, []byte("history"), []byte("mystery")) }, bans},
		"one ban":            {func(raw []byte) []byte { return bytes.ReplaceAll(raw, []byte("/trap/"), []byte("/trip/")) }, bans - 1},
		"a bucket":           {func(raw []byte) []byte { return bytes.ReplaceAll(raw, metaBucket, []byte("mete")) }, bans},
	} {
		t.Run(name, func(t *testing.T) {
			p, damaged := newPlace(t), test.damage(bytes.Clone(sound))
			p.write(damaged)
			s := p.start()
			s.Ban(-5)
			s.MustSync()
			s.Close()
			p.WantLogged("it was set aside", 1)
			if s = p.start(); test.bans != unknown {
				s.WantBanCount(test.bans + 1)
				if s.Banned(3) {
					t.Error("a lifted ban came back")
				}
			}
			aside := place{p.World, t, p.setAside()[0]}
			if !bytes.Equal(aside.read(), damaged) {
				t.Error("the damaged file was changed")
			}
		})
	}
}

func TestAFlippedBitIsHarmlessOrFound(t *testing.T) {
	sound, bans := soundFile(t)
	random, found := rand.New(rand.NewPCG(1, 2)), 0
	p := newPlace(t)
	for range 600 {
		raw := bytes.Clone(sound)
		// Half of the flips hit the start of a page, where the structure is.
		at := random.IntN(len(raw)/pageSize)*pageSize + random.IntN([]int{96, pageSize}[random.IntN(2)])
		raw[at] ^= 1 << random.IntN(8)
		p.write(raw)
		in, err := p.store().inspect()
		if err != nil {
			found++
			in = &ledger.Changes{Bans: salvage(raw)}
		}
		// The records include the unban. Salvage loses at most the one that was hit.
		if lost := bans + 1 - len(in.Bans); lost > 1 || lost != 0 && err == nil {
			t.Fatalf("a flip at %d lost %d records, with the error %v", at, lost, err)
		}
	}
	if found == 0 {
		t.Error("no flip was found")
	}
}

func TestDamageWhileInUseLosesNoBan(t *testing.T) {
	for name, damage := range map[string]func(place){
		"deleted":   func(p place) { must(t, os.Remove(p.path)) },
		"emptied":   func(p place) { must(t, os.Truncate(p.path, 0)) },
		"cut short": func(p place) { must(t, os.Truncate(p.path, int64(pageSize))) },
		"overwritten": func(p place) {
			file, err := os.OpenFile(p.path, os.O_WRONLY, 0)
			must(t, err)
			_, err = file.Write(bytes.Repeat([]byte{0xaa}, len(p.read())))
			must(t, err)
			must(t, file.Close())
		},
	} {
		t.Run(name, func(t *testing.T) {
			p := newPlace(t)
			s := p.start()
			fill(s)
			damage(p)
			s.Ban(4)
			// The first try may be the one that finds the damage.
			_ = s.Sync(t.Context())
			s.MustSync()
			s.Close()
			p.start().WantBans(1, 2, 4)
		})
	}
}

func TestEarlierDamagedFilesAreKept(t *testing.T) {
	p := newPlace(t)
	for range 3 {
		p.write([]byte("garbage"))
		p.start().Close()
	}
	if paths := p.setAside(); len(paths) != 3 {
		t.Errorf("set aside: %v", paths)
	}
}

func FuzzRecords(f *testing.F) {
	ban, err := json.Marshal(lt.ManualBans(1, 1)[0])
	must(f, err)
	f.Add(markKey(ledger.Mark{}), ban)
	f.Add([]byte("robots/"), make([]byte, 8))
	f.Add([]byte{}, []byte("null"))
	f.Fuzz(func(t *testing.T, key, body []byte) {
		var want ledger.Ban
		if got, err := decode[ledger.Ban](banTag, frame(banTag, body)); json.Unmarshal(body, &want) == nil && (err != nil || got.BanKey != want.BanKey) {
			t.Errorf("a frame gave back %+v, %v", got, err)
		}
		// With a true checksum too, or the fuzzer would never get past it.
		for _, raw := range [][]byte{body, frame(banTag, body), seal(key, 1, body)} {
			in := new(ledger.Changes)
			if readRecord(in, marksBucket, key, raw) == nil && !bytes.Equal(markKey(in.Marks[0]), key) {
				t.Errorf("the mark under %x was read as %+v", key, in.Marks[0])
			}
			if readRecord(in, notesBucket, key, raw) == nil && readRecord(in, notesBucket, append([]byte{1}, key...), raw) == nil {
				t.Error("a note was read under another's name")
			}
			for _, ban := range salvage(raw) {
				if !ban.Prefix.IsValid() {
					t.Errorf("salvaged %+v", ban)
				}
			}
		}
	})
}

// A file that passes its checks gives exactly the bans that were written.
func FuzzFile(f *testing.F) {
	sound, _ := soundFile(f)
	bansOf := func(t testing.TB, raw []byte) ([]byte, error) {
		p := newPlace(t)
		p.write(raw)
		in, err := p.store().inspect()
		if err != nil {
			return nil, err
		}
		return json.Marshal(in.Bans)
	}
	want, err := bansOf(f, sound)
	must(f, err)
	f.Add(uint(2*pageSize+8), []byte{1})
	f.Add(uint(pageSize-1), []byte{1})
	f.Fuzz(func(t *testing.T, at uint, patch []byte) {
		raw := bytes.Clone(sound)
		copy(raw[at%uint(len(raw)):], patch)
		if got, err := bansOf(t, raw); err == nil && !bytes.Equal(got, want) {
			t.Errorf("the file passed, with other bans: %s", got)
		}
	})
}
