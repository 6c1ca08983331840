// Package botauth reads and checks Web Bot Auth signatures, which are HTTP
// Message Signatures (RFC 9421) with the tag "web-bot-auth". It fetches nothing.
package botauth

import (
	"cmp"
	"net/http"
	"slices"
	"time"

	"github.com/dunglas/httpsfv"
)

const (
	maxHeaderSize = 8 << 10
	maxSignatures = 3
	maxComponents = 32

	maxLifetime = 24 * time.Hour
	clockSkew   = time.Minute
)

// Signature is well formed and covers what it must. It is not yet verified.
type Signature struct {
	// Agent is the URL that the signature names as its signer. The client chose it.
	Agent string
	KeyID string

	created, expires int64
	algorithm        string
	input            httpsfv.InnerList
	value            []byte
}

// Parse returns the first few usable signatures among a request's headers.
func Parse(header http.Header) []Signature {
	for _, name := range [...]string{"Signature-Agent", "Signature-Input", "Signature"} {
		if size := sizeOf(header[name]); size == 0 || size > maxHeaderSize {
			return nil
		}
	}
	inputs, inputsErr := httpsfv.UnmarshalDictionary(header["Signature-Input"])
	values, valuesErr := httpsfv.UnmarshalDictionary(header["Signature"])
	// Signature-Agent is a dictionary, or the older bare string.
	var agents httpsfv.StructuredFieldValue
	agents, err := httpsfv.UnmarshalDictionary(header["Signature-Agent"])
	if err != nil {
		agents, err = httpsfv.UnmarshalItem(header["Signature-Agent"])
	}
	if cmp.Or(inputsErr, valuesErr, err) != nil {
		return nil
	}
	var signatures []Signature
	for _, label := range inputs.Names() {
		member, _ := inputs.Get(label)
		input, ok := member.(httpsfv.InnerList)
		if !ok || param[string](input.Params, "tag") != "web-bot-auth" || len(input.Items) > maxComponents {
			continue
		}
		s := Signature{
			Agent:     coveredAgent(agents, input, label),
			KeyID:     param[string](input.Params, "keyid"),
			created:   param[int64](input.Params, "created"),
			expires:   param[int64](input.Params, "expires"),
			algorithm: param[string](input.Params, "alg"),
			input:     input,
			value:     entry[[]byte](values, label),
		}
		complete := s.Agent != "" && s.KeyID != "" && s.value != nil && s.created > 0 && s.expires >= s.created
		if !complete || !slices.ContainsFunc(input.Items, coversHost) {
			continue
		}
		if signatures = append(signatures, s); len(signatures) == maxSignatures {
			break
		}
	}
	return signatures
}

// Current reports whether the signature is short-lived, and valid at now.
func (s Signature) Current(now time.Time) bool {
	return s.expires-s.created <= int64(maxLifetime/time.Second) &&
		s.created <= now.Add(clockSkew).Unix() && s.expires >= now.Add(-clockSkew).Unix()
}

// Verify reports whether key signed r. The URL of r must have its scheme.
func (s Signature) Verify(r *http.Request, key Key) bool {
	base, ok := signatureBase(r, s.input)
	return ok && key.verify(s.algorithm, base, s.value)
}

// coversHost keeps a signature made for one site from being used on another.
func coversHost(component httpsfv.Item) bool {
	return component.Value == "@authority" || component.Value == "@target-uri"
}

// coveredAgent returns the agent that a signature vouches for, if any.
func coveredAgent(agents httpsfv.StructuredFieldValue, input httpsfv.InnerList, label string) string {
	i := slices.IndexFunc(input.Items, func(component httpsfv.Item) bool { return component.Value == "signature-agent" })
	if i < 0 {
		return ""
	}
	if byKey, ok := agents.(*httpsfv.Dictionary); ok {
		agents, _ = byKey.Get(cmp.Or(param[string](input.Items[i].Params, "key"), label))
	}
	agent, ok := agents.(httpsfv.Item)
	if !ok {
		return ""
	}
	// The draft requires that a type of discovery which is not supported be ignored.
	if kind, given := agent.Params.Get("type"); given && kind != httpsfv.Token("directory") && kind != httpsfv.Token("jwks_uri") {
		return ""
	}
	url, _ := agent.Value.(string)
	return url
}

// param returns the zero value if the parameter is absent or of another type.
func param[T any](params *httpsfv.Params, name string) T {
	value, _ := params.Get(name)
	typed, _ := value.(T)
	return typed
}

// entry is param for a dictionary.
func entry[T any](dictionary *httpsfv.Dictionary, key string) T {
	member, _ := dictionary.Get(key)
	item, _ := member.(httpsfv.Item)
	typed, _ := item.Value.(T)
	return typed
}

func sizeOf(lines []string) int {
	size := 0
	for _, line := range lines {
		size += len(line) + len(",")
	}
	return size
}
