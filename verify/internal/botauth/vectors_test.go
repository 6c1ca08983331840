package botauth

import (
	"encoding/json"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/dunglas/httpsfv"
)

func readVectors(t *testing.T, name string, into any) {
	t.Helper()
	root := os.Getenv("GATEKEEPER_TEST_DATA")
	if root == "" {
		t.Skip("GATEKEEPER_TEST_DATA is not set")
	}
	data, err := os.ReadFile(filepath.Join(root, "web-bot-auth", name))
	if err == nil {
		err = json.Unmarshal(data, into)
	}
	if err != nil {
		t.Fatal(err)
	}
}

func mustFind(t *testing.T, body, keyID string) Key {
	t.Helper()
	directory, err := ParseDirectory([]byte(body))
	if err != nil {
		t.Fatal(err)
	}
	key, ok := directory.Find(keyID, time.Time{})
	if !ok {
		t.Fatalf("no key %s", keyID)
	}
	return key
}

func TestPublishedRequests(t *testing.T) {
	for _, name := range []string{"ietf_wg01_requests.json", "web_bot_auth_architecture_v1.json", "web_bot_auth_architecture_v2.json"} {
		var vectors []struct {
			Key              json.RawMessage
			Label, Signature string
			URL              string `json:"target_url"`
			Input            string `json:"signature_input"`
			Agent            string `json:"signature_agent"`
		}
		readVectors(t, name, &vectors)
		for i, vector := range vectors {
			r := httptest.NewRequest(http.MethodGet, vector.URL, nil)
			r.Header = http.Header{"Signature-Agent": {vector.Agent}, "Signature-Input": {vector.Input}, "Signature": {vector.Signature}}
			signatures := Parse(r.Header)
			if vector.Agent == "" {
				if len(signatures) != 0 {
					t.Errorf("%s %d: usable without an agent", name, i)
				}
				// Its mathematics can be checked all the same.
				inputs, _ := httpsfv.UnmarshalDictionary([]string{vector.Input})
				values, _ := httpsfv.UnmarshalDictionary([]string{vector.Signature})
				member, _ := inputs.Get(vector.Label)
				input := member.(httpsfv.InnerList)
				signatures = []Signature{{KeyID: param[string](input.Params, "keyid"), input: input, value: entry[[]byte](values, vector.Label)}}
			} else if len(signatures) != 1 || signatures[0].Agent != "https://signature-agent.test" {
				t.Fatalf("%s %d: got %+v", name, i, signatures)
			}
			key := mustFind(t, fmt.Sprintf(`{"keys":[%s]}`, vector.Key), signatures[0].KeyID)
			if !signatures[0].Verify(r, key) {
				t.Errorf("%s %d: does not verify", name, i)
			}
			if r.Host = "other.example"; signatures[0].Verify(r, key) {
				t.Errorf("%s %d: verifies for another site", name, i)
			}
		}
	}
}

func TestPublishedKeys(t *testing.T) {
	var vectors []struct{ JWK, Thumbprint string }
	readVectors(t, "jwk_thumbprint_vectors.json", &vectors)
	for _, vector := range vectors {
		mustFind(t, `{"keys":[`+vector.JWK+`]}`, vector.Thumbprint)
	}
	var response struct{ Body string }
	readVectors(t, "ietf_wg01_directory_response.json", &response)
	if directory, err := ParseDirectory([]byte(response.Body)); err != nil || directory.keys[0].id != directory.keys[0].thumbprint {
		t.Errorf("got %+v, %v", directory, err)
	}
}
