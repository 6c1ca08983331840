package text

import (
	"net/url"
	"regexp"
	"slices"
	"strings"
)

// ShownURL returns a path and query that are fit to keep, show or send. Whatever looks like a secret
// in the path becomes "*", and every value goes, as values hold tokens and people's words:
//
//	/feed/9f86d081884c7d65.xml;jsessionid=1A2B?page=2 → /feed/*.xml;jsessionid=?page=
//
// Applied to its own result, it changes nothing.
func ShownURL(url string) string {
	path, query, hasQuery := strings.Cut(url, "?")
	segments, previous := strings.Split(path, "/"), ""
	for i, segment := range segments {
		segments[i] = shownSegment(segment, previous)
		previous = segments[i]
	}
	path = strings.Join(segments, "/")
	if !hasQuery {
		return path
	}
	var names []string
	for part := range strings.SplitSeq(query, "&") {
		// A part with no "=" is a value, and so is base64, whose padding makes it pass for a name.
		const maxName = 20
		if name, value, named := strings.Cut(part, "="); named && len(name) <= maxName && value != "=" && !LooksSecret(name) {
			names = append(names, name+"=")
		}
	}
	return path + "?" + strings.Join(names, "&")
}

var logWord = regexp.MustCompile(`(?:\\.|[^\s"\\])+`)

// ShownLine applies [ShownURL] to every word of a log's line, for a line whose fields cannot be told apart.
func ShownLine(line string) string { return logWord.ReplaceAllStringFunc(line, ShownURL) }

var secretFolders = strings.Fields("hook token secret key reset password invite invitation confirm verify activate unsubscribe session magic")

// holdsSecrets reports whether a path commonly has a token after this folder, which may then be short or chosen by hand.
func holdsSecrets(folder string) bool {
	folder = strings.TrimSuffix(strings.ToLower(folder), "s")
	return slices.ContainsFunc(secretFolders, func(word string) bool { return strings.HasSuffix(folder, word) })
}

var (
	mailAddress  = regexp.MustCompile(`[\w.+-]+(@|%40)[A-Za-z][\w-]*\.[\w.-]+`)
	leadingWords = regexp.MustCompile(`^(?:[a-z]{3,15}[-_.;])*`)
	fileEnding   = regexp.MustCompile(`(?:\.[a-z][a-z0-9]{0,4}){1,2}$`)
)

func shownSegment(segment, previous string) string {
	name, equals := segment, ""
	for _, sign := range [...]string{"=", "%3D", "%3d"} {
		if before, _, found := strings.Cut(name, sign); found {
			name, equals = before, "="
		}
	}
	name, parameter, hasParameter := strings.Cut(name, ";")
	if hasParameter {
		equals = ";" + shownName(parameter, "") + equals
	}
	return shownName(name, previous) + equals
}

// shownName keeps the words before a secret and the file's ending after it, as in "app.*.js".
func shownName(name, folder string) string {
	const shortestToken = 6
	if strings.Contains(name, "@") || strings.Contains(name, "%40") {
		name = mailAddress.ReplaceAllLiteralString(name, "*")
	}
	if !LooksSecret(name) && (len(name) < shortestToken || strings.Contains(name, "*") || !hasDigitOrCapital(name[1:]) || !holdsSecrets(folder)) {
		return name
	}
	ending := fileEnding.FindString(name)
	words := leadingWords.FindString(strings.TrimSuffix(name, ending))
	if masked := words + "*" + ending; !LooksSecret(masked) {
		return masked
	}
	return "*"
}

func hasDigitOrCapital(s string) bool {
	return strings.ContainsFunc(s, func(r rune) bool { return r < 0x80 && (isDigit(byte(r)) || isUpper(byte(r))) })
}

// LooksSecret reports whether s, a path's segment or a query's value, holds what no person would write:
// a long number, or letters and digits that follow one another as in no word.
func LooksSecret(s string) bool {
	const (
		longNumber  = 10 // digits, hexadecimal ones too
		shortRandom = 8
		manyOdd     = 5
	)
	allPairs, allOdd := 0, 0
	for start := 0; start < len(s); start++ {
		if s[start] == '%' { // other alphabets come escaped
			start += 2
			continue
		}
		end, odd, hex := start, 0, 0
		for ; end < len(s) && (isDigit(s[end]) || isLetter(s[end])); end++ {
			if end > start && oddPair(s[end-1], s[end]) && !startsWord(s[start:], end-start) {
				odd++
			}
			if hex++; !isDigit(s[end]) && s[end]|0x20 > 'f' {
				hex = 0
			}
			if hex >= longNumber {
				return true
			}
		}
		length := end - start
		if length >= shortRandom && odd >= max(3, length/7) {
			return true
		}
		allPairs, allOdd, start = allPairs+max(0, length-1), allOdd+odd, max(start, end-1)
	}
	// A token with hyphens in it may have no long part.
	return allOdd >= manyOdd && 4*allOdd >= allPairs
}

// follows has, for each consonant, the consonants that come after it in the words of European languages.
var follows = ['z' + 1]string{
	'b': "bdjlrst", 'c': "chklrstz", 'd': "bdfghlmnrstvwz", 'f': "flrst", 'g': "ghlmnrst", 'h': "hlmnrstw", 'j': "dkns",
	'k': "fhklnrstw", 'l': "bcdfghjklmnprstvwz", 'm': "bdlmnps", 'n': "bcdfghjklmnpqrstvwz", 'p': "dfghlprst", 'q': "l",
	'r': "bcdfghjklmnpqrstvwz", 's': "bcdfghklmnpqrstvwz", 't': "bcfghlmnprstwz", 'v': "lr", 'w': "hlnprs", 'x': "cmpt", 'z': "bcdkntwz",
}

// oddPair reports whether two letters or digits seldom stand side by side in a word.
func oddPair(a, b byte) bool {
	if isDigit(a) || isDigit(b) {
		return isDigit(a) != isDigit(b)
	}
	if !isUpper(a) && isUpper(b) {
		return true
	}
	a, b = a|0x20, b|0x20
	if a == 'q' && b != 'l' || b == 'q' && a != 'e' && follows[a] == "" {
		return b != 'u'
	}
	return follows[a] != "" && follows[b] != "" && strings.IndexByte(follows[a], b) < 0
}

// startsWord reports whether s[i] is a capital between two words, as in "getUserName".
func startsWord(s string, i int) bool {
	return i >= 2 && i+1 < len(s) && isLetter(s[i-2]) && isLower(s[i-1]) && isUpper(s[i]) && isLower(s[i+1]) &&
		!oddPair(s[i-2], s[i-1]) && !oddPair(s[i], s[i+1])
}

func isDigit(c byte) bool  { return '0' <= c && c <= '9' }
func isUpper(c byte) bool  { return 'A' <= c && c <= 'Z' }
func isLower(c byte) bool  { return 'a' <= c && c <= 'z' }
func isLetter(c byte) bool { return isUpper(c) || isLower(c) }

// IsWebURL reports whether s is an http:// or https:// URL with a host.
func IsWebURL(s string) bool {
	u, err := url.Parse(s)
	return err == nil && (u.Scheme == "http" || u.Scheme == "https") && u.Hostname() != ""
}
