package filestore

import (
	"encoding/binary"
	"fmt"
	"hash/fnv"
	"os"
)

// The parts of bbolt's format 2 that checkPages reads.
const (
	pageHeaderSize   = 16 // id, flags, count, overflow
	elementSize      = 16
	bucketHeaderSize = 16 // root page, sequence
	metaSize         = 56 // without the checksum that follows it

	branchPage   = 0x01
	leafPage     = 0x02
	metaPage     = 0x04
	freelistPage = 0x10
	bucketEntry  = 0x01

	noFreelist = 1<<64 - 1
	longCount  = 0xffff // the real count comes first among the ids
	maxDepth   = 64
)

var native = binary.NativeEndian

// checkPages proves that each page is used or free, once, and that nothing points
// outside its page. bbolt trusts its file: a flipped bit can make it recurse or
// allocate without end, which no recover catches, or reuse a page that holds bans.
func checkPages(file *os.File, pageSize int) error {
	info, err := file.Stat()
	if err != nil {
		return err
	}
	if pageSize < pageHeaderSize+metaSize+8 || info.Size() < 2*int64(pageSize) {
		return damaged("it is cut short")
	}
	w := &pageWalk{file: file, pageSize: uint64(pageSize), claimed: make([]bool, 2)}
	meta, err := w.latestMeta()
	if err != nil {
		return err
	}
	root, freelist, pages := native.Uint64(meta[16:]), native.Uint64(meta[32:]), native.Uint64(meta[40:])
	if pages < 2 || pages > uint64(info.Size())/w.pageSize {
		return damaged("it is cut short")
	}
	w.claimed = append(w.claimed, make([]bool, pages-2)...)
	if err := w.tree(root, 0); err != nil || freelist == noFreelist {
		return err
	}
	return w.freelist(freelist)
}

func damaged(how string) error { return fmt.Errorf("%w: %s", errDamaged, how) }

type pageWalk struct {
	file     *os.File
	pageSize uint64
	claimed  []bool // by page
}

// latestMeta needs both meta pages. With only the older, bbolt would silently undo the last commit.
func (w *pageWalk) latestMeta() (latest []byte, _ error) {
	for id := range uint64(2) {
		page, err := w.read(id, 1)
		if err != nil {
			return nil, err
		}
		meta, sum := page[pageHeaderSize:], fnv.New64a()
		// A hash's Write never fails.
		_, _ = sum.Write(meta[:metaSize])
		if sum.Sum64() != native.Uint64(meta[metaSize:]) || native.Uint64(page) != id || native.Uint16(page[8:]) != metaPage {
			return nil, damaged("a meta page fails its checksum")
		}
		w.claimed[id] = true
		if latest == nil || native.Uint64(meta[48:]) > native.Uint64(latest[48:]) {
			latest = meta
		}
	}
	return latest, nil
}

func (w *pageWalk) read(id, count uint64) ([]byte, error) {
	page := make([]byte, count*w.pageSize)
	_, err := w.file.ReadAt(page, int64(id*w.pageSize))
	return page, err
}

func (w *pageWalk) claim(id uint64) error {
	if id >= uint64(len(w.claimed)) || w.claimed[id] {
		return damaged("a page is out of range, or used twice")
	}
	w.claimed[id] = true
	return nil
}

// page claims and reads a page with those that it overflows into.
func (w *pageWalk) page(id uint64) ([]byte, error) {
	if err := w.claim(id); err != nil {
		return nil, err
	}
	page, err := w.read(id, 1)
	if err != nil {
		return nil, err
	}
	if native.Uint64(page) != id {
		return nil, damaged("a page has the wrong number")
	}
	overflow := uint64(native.Uint32(page[12:]))
	if overflow == 0 {
		return page, nil
	}
	for i := range overflow {
		if err := w.claim(id + 1 + i); err != nil {
			return nil, err
		}
	}
	return w.read(id, 1+overflow)
}

func (w *pageWalk) tree(id uint64, depth int) error {
	page, err := w.page(id)
	if err != nil {
		return err
	}
	return w.node(page, depth)
}

func (w *pageWalk) node(page []byte, depth int) error {
	if len(page) < pageHeaderSize || depth > maxDepth {
		return damaged("a bucket is malformed")
	}
	flags, count := native.Uint16(page[8:]), int(native.Uint16(page[10:]))
	if flags != leafPage && (flags != branchPage || count == 0) || pageHeaderSize+count*elementSize > len(page) {
		return damaged("a page is malformed")
	}
	// The data follows the last element, so the first one's offset confirms the count.
	if len(page) >= pageHeaderSize+elementSize {
		offset := page[pageHeaderSize:]
		if flags == leafPage {
			offset = offset[4:]
		}
		if native.Uint32(offset) != uint32(count*elementSize) {
			return damaged("a page has the wrong count")
		}
	}
	for i := range count {
		if err := w.element(page[pageHeaderSize+i*elementSize:], flags, depth); err != nil {
			return err
		}
	}
	return nil
}

// element is given the rest of the page, since its offsets count from itself.
func (w *pageWalk) element(rest []byte, pageFlags uint16, depth int) error {
	field := func(i int) uint64 { return uint64(native.Uint32(rest[4*i:])) }
	if pageFlags == branchPage {
		if field(1) == 0 || field(0)+field(1) > uint64(len(rest)) {
			return damaged("a key lies outside its page")
		}
		return w.tree(native.Uint64(rest[8:]), depth+1)
	}
	start := field(1) + field(2)
	if field(2) == 0 || start+field(3) > uint64(len(rest)) {
		return damaged("a record lies outside its page")
	}
	switch value := rest[start : start+field(3)]; {
	case field(0)&bucketEntry == 0:
		return nil
	case len(value) < bucketHeaderSize:
		return damaged("a bucket is malformed")
	case native.Uint64(value) == 0:
		return w.node(value[bucketHeaderSize:], depth+1)
	default:
		return w.tree(native.Uint64(value), depth+1)
	}
}

func (w *pageWalk) freelist(id uint64) error {
	page, err := w.page(id)
	if err != nil {
		return err
	}
	count, ids := uint64(native.Uint16(page[10:])), page[pageHeaderSize:]
	if count == longCount {
		count, ids = native.Uint64(ids), ids[8:]
	}
	if native.Uint16(page[8:]) != freelistPage || count > uint64(len(ids))/8 {
		return damaged("its list of free pages is malformed")
	}
	for i := range count {
		if err := w.claim(native.Uint64(ids[8*i:])); err != nil {
			return err
		}
	}
	for _, claimed := range w.claimed {
		if !claimed {
			return damaged("a page is neither used nor free")
		}
	}
	return nil
}
