package rules

import "strings"

// trimName drops a trailing "*" or "/version" from an agent's name. Where that
// would leave nothing the name stays, so that only "*" itself means everyone.
func trimName(name string) string {
	rest := name
	for rest != "" {
		end := len(rest) - 1
		if c := rest[end]; c != '*' && c != ' ' {
			end = versionStart(rest)
		}
		if end < 0 {
			return rest
		}
		rest = rest[:end]
	}
	return name
}

// versionStart returns where a final "/1.0" or "/v2" begins, or -1.
func versionStart(name string) int {
	slash := strings.LastIndexByte(name, '/')
	if slash < 0 {
		return -1
	}
	version := strings.TrimPrefix(name[slash+1:], "v")
	if version == "" || !isDigit(version[0]) || strings.ContainsAny(version, " \t()") {
		return -1
	}
	return slash
}

// firstWord returns the name that a crawler which stops at the first space
// sees in name, or "" if there is no such reading.
func firstWord(name string) string {
	end := strings.IndexAny(name, " \t,")
	if end < 0 {
		return ""
	}
	word := trimName(name[:end])
	// A pasted User-Agent header starts so, whichever crawler it is about.
	if strings.EqualFold(word, "Mozilla") {
		return ""
	}
	return word
}

func appendLower(dst []byte, s string) []byte {
	for i := range len(s) {
		dst = append(dst, lower(s[i]))
	}
	return dst
}

func lower(c byte) byte {
	if 'A' <= c && c <= 'Z' {
		return c + 'a' - 'A'
	}
	return c
}

func isLetter(c byte) bool { return 'a' <= lower(c) && lower(c) <= 'z' }

func isDigit(c byte) bool { return '0' <= c && c <= '9' }
