package rules

import (
	"encoding/binary"
	"encoding/hex"
	"strings"
	"sync"
)

// URLs and patterns are compared in one normal form. It is ASCII, its escapes
// are in upper case, and unreserved characters are not escaped. A literal "*"
// or "$" is escaped (RFC 9309, section 2.2.3), so a bare one is an operator.

var buffers = sync.Pool{New: func() any { return new([]byte) }}

// requestTarget drops the scheme and the host of an absolute URL.
func requestTarget(url string) string {
	scheme, rest, ok := strings.Cut(url, "://")
	if !ok || strings.ContainsAny(scheme, "/?#") {
		return url
	}
	if i := strings.IndexAny(rest, "/?#"); i >= 0 {
		return rest[i:]
	}
	return ""
}

// isPlain reports whether s is in normal form and free of operators. It may
// say no wrongly, which only costs time. Nearly every URL is plain, so it tests
// eight bytes at a time.
func isPlain(s string) bool {
	if len(s) < 8 {
		return !strings.ContainsFunc(s, isUnusual)
	}
	found := unusualBytes(s[len(s)-8:])
	for ; len(s) > 8; s = s[8:] {
		found |= unusualBytes(s)
	}
	return found == 0
}

func isUnusual(c rune) bool { return c <= '%' || c == '*' || c >= 0x80 }

// unusualBytes is not 0 if one of the first eight bytes [isUnusual].
func unusualBytes(s string) uint64 {
	const everyByte = 0x0101010101010101
	w := binary.LittleEndian.Uint64([]byte(s[:8]))
	return (w | (w - everyByte*('%'+1)) | ((w ^ everyByte*'*') - everyByte)) & (everyByte * 0x80)
}

// appendNormalTarget appends a path and query in normal form.
func appendNormalTarget(dst []byte, target string) []byte {
	target, _, _ = strings.Cut(target, "#")
	if !strings.HasPrefix(target, "/") {
		dst = append(dst, '/')
	}
	return appendNormal(dst, target)
}

// normalPattern returns a rule's path in normal form, without the wildcards
// that change nothing, and the length by which it ranks, which counts them.
func normalPattern(path string) (text string, length uint32) {
	if isPlain(path) {
		return path, uint32(len(path))
	}
	path, anchored := strings.CutSuffix(path, "$")
	var small [128]byte
	buf := small[:0]
	// A literal "$" ranks as the one byte that other parsers see in it.
	uncounted := -2 * strings.Count(path, "$")
	for {
		literal, rest, wild := strings.Cut(path, "*")
		buf = appendNormal(buf, literal)
		if !wild {
			break
		}
		path = strings.TrimLeft(rest, "*")
		uncounted += len(rest) - len(path)
		buf = append(buf, '*')
	}
	length = uint32(len(buf) + uncounted)
	if anchored {
		length++
	}
	if last := len(buf) - 1; buf[last] == '*' {
		buf = buf[:last]
	} else if anchored {
		buf = append(buf, '$')
	}
	if len(buf) == 0 {
		// Every target starts so, and lint can then see that "*" and "/" are one.
		return "/", length
	}
	return string(buf), length
}

var unescapeURL = strings.NewReplacer("%3A", ":", "%2F", "/")

// spellings returns the ways to write a normal pattern whose query
// holds a URL. RFC 9309 (section 2.2.2) escapes such a URL before it compares,
// and Google does not, so they count for Allow and not for Disallow.
func spellings(text string) []string {
	path, query, _ := strings.Cut(text, "?")
	plain := unescapeURL.Replace(query)
	if !strings.Contains(plain, "://") {
		return nil
	}
	// Some encoders leave the slashes.
	half := strings.ReplaceAll(plain, ":", "%3A")
	return []string{path + "?" + plain, path + "?" + half, path + "?" + strings.ReplaceAll(half, "/", "%2F")}
}

func appendNormal(dst []byte, s string) []byte {
	const digits = "0123456789ABCDEF"
	for i := 0; i < len(s); i++ {
		if len(s)-i >= 8 && unusualBytes(s[i:]) == 0 {
			dst = append(dst, s[i:i+8]...)
			i += 7
			continue
		}
		c := s[i]
		escape := c <= ' ' || c >= 0x80 || c == '*' || c == '$'
		if decoded := [1]byte{}; c == '%' && i+2 < len(s) {
			if _, err := hex.Decode(decoded[:], []byte(s[i+1:i+3])); err == nil {
				c, escape = decoded[0], !isUnreserved(decoded[0])
				i += 2
			}
		}
		if escape {
			dst = append(dst, '%', digits[c>>4], digits[c&15])
		} else {
			dst = append(dst, c)
		}
	}
	return dst
}

func isUnreserved(c byte) bool {
	return isLetter(c) || isDigit(c) || c == '-' || c == '.' || c == '_' || c == '~'
}
