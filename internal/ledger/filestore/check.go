package filestore

import (
	"bytes"
	"cmp"
	"encoding/binary"
	"hash/fnv"
	"os"

	bolt "go.etcd.io/bbolt"
)

// checkKeys runs bbolt's own check of the file's structure. That runs on a goroutine of
// its own, where a wild pointer would end the process, so every key is first visited
// from this one, where it is only a panic.
func checkKeys(tx *bolt.Tx) error {
	if err := checkOrder(tx.Cursor().Bucket()); err != nil {
		return err
	}
	err := tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
		if err := checkOrder(bucket); err != nil {
			return err
		}
		return bucket.ForEachBucket(func([]byte) error { return damaged("a record passes for a bucket") })
	})
	if err != nil {
		return err
	}
	for fault := range tx.Check(bolt.WithKVStringer(unread{})) {
		err = cmp.Or(err, damaged(fault.Error()))
	}
	return err
}

// checkOrder proves that a bucket's keys ascend, and that its index leads to each.
func checkOrder(bucket *bolt.Bucket) error {
	var last []byte
	index := bucket.Cursor()
	return bucket.ForEach(func(key, _ []byte) error {
		if len(key) > bolt.MaxKeySize || bytes.Compare(last, key) >= 0 {
			return damaged("its keys are out of order")
		}
		if last, _ = index.Seek(key); !bytes.Equal(last, key) {
			return damaged("its index misses a key")
		}
		return nil
	})
}

// unread keeps Check from quoting a key, whose length may be what is damaged.
type unread struct{}

func (unread) KeyToString([]byte) string   { return "" }
func (unread) ValueToString([]byte) string { return "" }

// checkPages finds the damage that bbolt would hide, or would meet by taking memory without end.
func checkPages(tx *bolt.Tx, file *os.File, size int64) error {
	if tx.Size() > size {
		return damaged("it is cut short")
	}
	const pageHeader, metaSize, firstChild, maxDepth = 16, 56, 24, 64
	pageSize := tx.DB().Info().PageSize
	var start [pageHeader + metaSize + 8]byte
	read := func(id int) bool {
		_, err := file.ReadAt(start[:], int64(id)*int64(pageSize))
		return err == nil
	}
	pages := int(tx.Size() / int64(pageSize))
	// With only the older meta page, bbolt would silently undo the last commit.
	for id := range 2 {
		ok, sum := read(id), fnv.New64a()
		// A hash's Write never fails.
		_, _ = sum.Write(start[pageHeader:][:metaSize])
		if !ok || sum.Sum64() != binary.NativeEndian.Uint64(start[pageHeader+metaSize:]) {
			return damaged("a meta page fails its checksum")
		}
	}
	for id := 2; id < pages; id++ {
		page, err := tx.Page(id)
		if err != nil {
			return err
		}
		if page.Type != "free" {
			id += page.OverflowCount
		}
		for depth := 0; page != nil && page.Type == "branch"; depth++ {
			if depth == maxDepth || !read(page.ID) {
				return damaged("its index runs in a circle")
			}
			if page, err = tx.Page(int(binary.NativeEndian.Uint64(start[firstChild:]))); err != nil {
				return err
			}
		}
		if page == nil || id >= pages || page.Type == "free" && page.ID != id {
			return damaged("a page points to one that is not in use")
		}
	}
	return tx.ForEach(func(_ []byte, bucket *bolt.Bucket) error {
		// A small bucket lies within its parent's page. Taken for an index, it would point to itself.
		if bucket.Root() == 0 && bucket.Stats().InlineBucketInuse == 0 {
			return damaged("a bucket is malformed")
		}
		return nil
	})
}
