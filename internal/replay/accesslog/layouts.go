package accesslog

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"strings"
	"unicode"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/clientip"
)

const (
	common    = `$remote_addr $remote_logname $remote_user [$time_local] "$request" $status $body_bytes_sent`
	combined  = common + ` "$http_referer" "$http_user_agent"`
	nginxMain = combined + ` "$http_x_forwarded_for"`

	proxyManager = `$status - $request_method $scheme $host "$request_uri" [Client $remote_addr] [Length $body_bytes_sent] [Gzip $gzip_ratio] `
)

// stockFormats may be given by name, and are then believed without the checks of ambiguity.
var stockFormats = map[string]string{"combined": combined, "main": nginxMain, "vhost_combined": "$host " + combined}

// builtIn are the text formats that are read by themselves. The first that fits a line beyond doubt has it.
var builtIn = mustCompile(
	combined,
	nginxMain+"$rest",
	combined+"$rest", // ingress-nginx, Traefik and many others add fields
	"$host "+nginxMain+"$rest",
	"$host "+combined+"$rest",
	`[$time_local] $upstream_cache_status $upstream_status `+proxyManager+`[Sent-to $server] "$http_user_agent" "$http_referer"`,
	`[$time_local] `+proxyManager+`"$http_user_agent" "$http_referer"`,
	common+` $host "$http_referer" "$http_user_agent" "$http_x_forwarded_for"`, // IONOS
	common, // to be refused for its true lack
	"$host "+common,
)

func mustCompile(formats ...string) (compiled []*Format) {
	for _, format := range formats {
		f, err := compile(format)
		if err != nil {
			panic(err)
		}
		compiled = append(compiled, f)
	}
	return compiled
}

func (p *parser) parseBuiltIn(line string) (*Entry, error) {
	cause := errUnknownFormat
	for _, f := range builtIn {
		if !p.matcher.match(f, line, &p.values) {
			if p.matcher.cutOff {
				cause = errCutOff
			}
			continue
		}
		switch err := p.checkAmbiguity(&p.values, f); {
		case err == nil && !p.values.logged[userAgent]:
			return nil, errNoAgent
		case err == nil:
			e, err := p.values.entry("")
			if err == nil {
				e.user, e.presumed, e.hostLeads = p.values.text[user], true, f.parts[0].field == host && e.Host != ""
			}
			return e, err
		case !errors.Is(err, errUnknownFormat) && !errors.Is(cause, errAmbiguous):
			cause = err
		}
	}
	return nil, cause
}

var (
	errTwoAddresses = fmt.Errorf("it begins with two addresses, and either may be the client's; %w", errAmbiguous)
	errOddHost      = fmt.Errorf("what stands before the client's address is no host name; %w", errAmbiguous)
	errOddUser      = fmt.Errorf("what stands in the place of the user's name may be something else, such as a request ID; "+
		"if it is a login, give --log-format combined (or main, or vhost_combined); if not, %w", errAmbiguous)
	errOddAgent = fmt.Errorf("its User-Agent is not where the combined format has it; %w", errAmbiguous)

	// notLogin is what else is put in the user's place: a duration, a protocol, a cache's status, a host.
	notLogin       = regexp.MustCompile(`^(?:\d+\.\d+|(?:TLSv|HTTP/)[\d.]+|https?|HIT|MISS|BYPASS|EXPIRED|www\.[^@]+|[^@]+\.(?:com|org|net|example|test))$`)
	numberedLogin  = regexp.MustCompile(`^\pL[\pL_-]*\d+$`)
	productPattern = regexp.MustCompile(`"(?:[A-GI-Za-z]|H[^T"])[\w.-]*/\d`) // as in "curl/8", and not "HTTP/1.1"
)

// checkAmbiguity finds the signs that a line is in a format of the owner's own, which only has the outline of f.
func (p *parser) checkAmbiguity(vs *values, f *Format) error {
	if text := vs.text[forwardedFor]; text != "" {
		// The last entry is a proxy's word. An upstream's address would have a port.
		if _, err := netip.ParseAddr(strings.TrimSpace(text[strings.LastIndexByte(text, ',')+1:])); err != nil {
			return errUnknownFormat
		}
	}
	if isAddress(vs.text[ident]) {
		if isAddress(vs.text[peer]) {
			return errTwoAddresses
		}
		return errUnknownFormat
	}
	for word := range strings.FieldsSeq(vs.text[user]) {
		if word == "-" || isAddress(word) || isID(word) && !numberedLogin.MatchString(word) {
			return errOddUser
		}
	}
	if !strings.Contains(vs.text[userAgent], "/") || strings.HasPrefix(vs.text[userAgent], "http") {
		if productPattern.MatchString(`"` + vs.text[referer] + vs.text[restOfLine]) {
			return errOddAgent
		}
	}
	if name := vs.text[host]; f.parts[0].field == peer && name != "" && (!strings.Contains(name, ".") || p.checkLeadingHost(name) != nil) {
		return errUnknownFormat // what has the place of IONOS's host may be a duration
	}
	if f.parts[0].field == host {
		return p.checkLeadingHost(vs.text[host])
	}
	return nil
}

// checkLeadingHost takes an address for a host if it has a server's port, or if other lines have had dotted names there.
// Another word shows nothing: X-Forwarded-For may hold "unknown" or "localhost".
func (p *parser) checkLeadingHost(text string) error {
	name, port, err := net.SplitHostPort(text)
	if err != nil {
		name = text
	}
	_, hasPort := number(port)
	notInHost := func(r rune) bool {
		return r < 0x80 && !unicode.IsLetter(r) && !unicode.IsDigit(r) && !strings.ContainsRune("._*-", r)
	}
	switch {
	case text == "":
	case isAddress(name):
		if !p.sawHostName && mayBeClient(text) {
			return errTwoAddresses
		}
	case err == nil && !hasPort, strings.ContainsFunc(name, notInHost), strings.Trim(name, "0123456789.") == "", isID(name):
		return errOddHost
	case strings.Contains(name, "."):
		p.sawHostName = true
	}
	return nil
}

// mayBeClient reports whether text is an address without a server's port.
func mayBeClient(text string) bool {
	const firstClientPort = 10_000
	_, port, _ := net.SplitHostPort(text)
	portNumber, hasPort := number(port)
	return (!hasPort || portNumber >= firstClientPort) && isAddress(text)
}

func isAddress(s string) bool {
	first, _, _ := strings.Cut(s, ",")
	return first != "" && clientip.ParseAddr(strings.Trim(first, `"()`)).IsValid()
}

// isID reports whether a word is as long and has as many digits as the IDs that servers give to requests.
func isID(word string) bool {
	digits := 0
	for _, r := range word {
		if unicode.IsDigit(r) {
			digits++
		}
	}
	return len(word) >= 16 && digits >= 4 && !strings.Contains(word, ".")
}

const (
	albFormat = `$type $time_iso8601 $elb $remote_addr $target $t1 $upstream_response_time $t3 $status $target_status $received $bytes_sent ` +
		`"$request_method $scheme://$host$request_uri $protocol" "$http_user_agent" $rest`
	envoyFormat = `[$time_iso8601] "$request" $status $flags $received $bytes_sent $duration_ms $t2 ` +
		`"$http_x_forwarded_for" "$http_user_agent" "$id" "$host" $rest`
)

// evident are the logs that are not read by themselves, and can be named at sight.
var evident = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`^(?:https?|h2|grpcs|wss?) \d{4}-\S+Z app/`), "it is an AWS load balancer's (ALB) log; give --log-format '" + albFormat + "'"},
	{regexp.MustCompile(`^\[\d{4}-\S+Z\] "[^"]*" \d+ \S+ \d+ \d+ \d+ \S+ "`), "it is Envoy's log; give --log-format '" + envoyFormat + "'"},
	{regexp.MustCompile(`^\[\d{4}-\S+Z\] "[^"]*" \d+ `), "it is a log of Envoy's or Istio's; " + describe},
	{
		regexp.MustCompile(`:\d+ \[[^\]]+\] \S+ \S+/\S+ [-+\d]+/[-+\d]+/`),
		"it is HAProxy's log, which has a User-Agent only if that header is captured; if it is, " + describe,
	},
	{regexp.MustCompile(`^\d{4}-\d\d-\d\d\t[\d:]{8}\t[A-Z]{3}\d`), "it is CloudFront's log, " + w3cAdvice},
	{regexp.MustCompile(`^#(?:Software|Version|Date|Fields):`), "it is a W3C extended log, as IIS and CloudFront write it, " + w3cAdvice},
	{regexp.MustCompile(`^\[\s*(?:\{|$)`), "it begins a JSON array, and a log has one object to a line; pipe it through jq -c '.[]'"},
	{regexp.MustCompile(`^\d{4}/\d\d/\d\d [\d:]{8} \[\w+\] \d+#`), "it is from nginx's error log, and not its access log"},
	{regexp.MustCompile(`^\[\w{3} \w{3} [^\]]+\] \[\w*:\w+\] `), "it is from Apache's error log, and not its access log"},
}

const (
	describe  = "describe the line with --log-format, in nginx's variables"
	w3cAdvice = "whose User-Agents are encoded in a way that --log-format cannot describe; convert it to the combined format"
)

// nameFormat returns a better cause for a line in no known format, if there is one.
func nameFormat(line string, cause error) string {
	if errors.Is(cause, errUnknownFormat) || errors.Is(cause, errCutOff) {
		for _, e := range evident {
			if e.pattern.MatchString(line) || e.pattern.MatchString(line[len(collectorPrefix.FindString(line)):]) {
				return e.cause
			}
		}
	}
	return cause.Error()
}
