package accesslog

import (
	"bufio"
	"encoding/hex"
	"fmt"
	"io"
	"strings"

	"github.com/klauspost/compress/gzip"
	"github.com/klauspost/compress/zstd"
)

// maxZstdWindow is the most that the zstd command will use unless it is told otherwise.
const maxZstdWindow = 128 << 20

// decompress goes by the first bytes, since standard input has no name to go by.
func decompress(stored io.Reader) (io.Reader, error) {
	r := bufio.NewReader(stored)
	first, _ := r.Peek(8) // a short log is no archive, and source remembers a failure
	begins := func(magic string) bool { return strings.HasPrefix(hex.EncodeToString(first), magic) }
	switch {
	case begins("1f8b"):
		unzipped, err := gzip.NewReader(r)
		if err != nil {
			return nil, fmt.Errorf("%w: its gzip header is cut off or damaged (%w)", errNoRequests, err)
		}
		return unzipped, nil
	case begins("28b52ffd"), begins("502a4d18"): // pzstd writes the latter
		// With a concurrency of one, the decoder starts no goroutine and needs no Close.
		return zstd.NewReader(r, zstd.WithDecoderConcurrency(1), zstd.WithDecoderMaxWindow(maxZstdWindow))
	}
	for _, archive := range known.Archives {
		if begins(archive.Magic) {
			return nil, fmt.Errorf("it is compressed with %s, and only gzip and zstd are read: pipe it in with %s, and name it -", archive.Name, archive.Command)
		}
	}
	return r, nil
}
