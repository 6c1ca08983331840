package plugin

import (
	"strconv"
	"strings"

	"github.com/caddyserver/caddy/v2"
	"github.com/caddyserver/caddy/v2/modules/caddyhttp"
	"go.uber.org/zap"
	"go.uber.org/zap/zapcore"

	"github.com/caddygatekeeper/caddy-gatekeeper/internal/agent"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/pass"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/reason"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/text"
	"github.com/caddygatekeeper/caddy-gatekeeper/internal/visit"
	"github.com/caddygatekeeper/caddy-gatekeeper/verify"
)

const placeholderPrefix = "http.gatekeeper."

// outcome is what outlives a visit, for placeholders, matchers and the access log.
// Nothing is formatted until it is asked for.
type outcome struct {
	claim
	rule     string
	disguise visit.Disguise
	pass     pass.ID
	id       visit.ID
	reasons  reason.Set
	reason   reason.Reason
	verdict  reason.Outcome

	signed, untrustedAddr, proxied bool
	judged                         bool // it has a verdict, and not only a client
}

// claim is who a client is, as far as a matcher asks.
type claim struct {
	name, robotsName string
	kind             agent.Kind
	purpose          agent.Purpose
	proof            verify.Proof
}

func claimOf(v *visit.Visit) claim { return claim{v.Name, v.RobotsName, v.Kind, v.Purpose, v.Proof} }

func outcomeOf(v *visit.Visit) outcome {
	return outcome{
		claim: claimOf(v), rule: v.Rule.Text, disguise: v.Disguise, pass: v.Pass, id: v.ID, reasons: v.Reasons, reason: v.Reason, verdict: v.Outcome,
		signed: v.Signed, untrustedAddr: v.UntrustedAddr, proxied: v.Proxied, judged: true,
	}
}

// fields are the placeholders, and the first keys of a log's object.
var fields = [...]struct {
	name  string
	value func(*outcome) string
}{
	{"verdict", func(o *outcome) string { return o.verdict.String() }},
	{"reason", func(o *outcome) string { return o.reason.String() }},
	{"kind", func(o *outcome) string { return o.kind.String() }},
	{"name", func(o *outcome) string { return inert.Replace(text.Printable(o.name)) }},
	{"purpose", func(o *outcome) string { return o.purpose.String() }},
	{"proof", func(o *outcome) string { return o.proof.String() }},
	{"rule", func(o *outcome) string { return inert.Replace(text.Printable(o.rule)) }},
	{"id", func(o *outcome) string { return o.id.String() }},
	{"disguise", func(o *outcome) string { return string(o.disguise) }},
}

// inert keeps a client's text from being a placeholder to a module that expands twice.
var inert = strings.NewReplacer("{", "(", "}", ")")

func (o *outcome) placeholder(key string) (any, bool) {
	name, ours := strings.CutPrefix(key, placeholderPrefix)
	for i := 0; ours && i < len(fields); i++ {
		if fields[i].name == name {
			return fields[i].value(o), true
		}
	}
	return nil, false
}

// MarshalLogObject adds to the placeholders what replay cannot tell from the rest of a log line.
func (o *outcome) MarshalLogObject(enc zapcore.ObjectEncoder) error {
	for _, field := range &fields {
		if value := field.value(o); value != "" || field.name != "disguise" {
			enc.AddString(field.name, value)
		}
	}
	if o.pass != 0 {
		enc.AddString("pass", strconv.FormatUint(uint64(o.pass), 10))
	}
	addIf := func(key string, set bool) {
		if set {
			enc.AddBool(key, true)
		}
	}
	addIf("signed", o.signed)
	addIf("hearsay", o.untrustedAddr)
	addIf("proxied", o.proxied)
	others := o.reasons.Without(o.reason)
	if others == 0 {
		return nil
	}
	return enc.AddArray("flags", zapcore.ArrayMarshalerFunc(func(enc zapcore.ArrayEncoder) error {
		for why := range others.All() {
			enc.AppendString(why.String())
		}
		return nil
	}))
}

// Every person who is simply served has one of these two outcomes, which saves an allocation.
var (
	directReader  = &outcome{judged: true}
	proxiedReader = &outcome{judged: true, proxied: true}

	readerPlaceholders caddy.ReplacerFunc = directReader.placeholder
)

// publish shows the verdict to placeholders, matchers and the access log.
func (in *inbound) publish(v *visit.Visit) {
	shown, placeholders := directReader, readerPlaceholders
	if v.Kind != agent.Person || v.Outcome != reason.Served || v.Pass != 0 || v.UntrustedAddr || v.Disguise != visit.NoDisguise {
		shown = new(outcomeOf(v))
		placeholders = shown.placeholder
	} else if v.Proxied {
		shown = proxiedReader
	}
	ctx := in.request.Context()
	repl := ctx.Value(caddy.ReplacerCtxKey).(*caddy.Replacer)
	if !in.judged {
		repl.Map(placeholders)
	} else {
		// Of two gates the later one speaks, and only a set value outranks the first one's function.
		for _, field := range &fields {
			repl.Set(placeholderPrefix+field.name, field.value(shown))
		}
	}
	in.vars[outcomeVar] = shown
	if in.server != nil && in.server.Logs != nil {
		ctx.Value(caddyhttp.ExtraLogFieldsCtxKey).(*caddyhttp.ExtraLogFields).Set(zap.Object("gatekeeper", shown))
	}
}
