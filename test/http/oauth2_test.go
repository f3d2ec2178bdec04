package http_test

import (
	"fmt"
	"io/fs"
	"net/http"
	"path/filepath"
	"strings"
	"sync"
	"testing"

	"datastash/internal/testutil/clitest"
)

const (
	clientSecret      = "client-secret-value"
	accessTokenPrefix = "access/token-"
	oauth2Options     = `oauth2_token_url => "%s" oauth2_client_id => "app" oauth2_client_secret => "` + clientSecret + `"`
)

var oauth2Environment = []string{"DATASTASH_OAUTH2_CLIENT_ID=app", "DATASTASH_OAUTH2_CLIENT_SECRET=" + clientSecret}

// tokenServer issues tokens of which only the latest is valid, for maxUses requests. It replaces a refresh token on each use.
type tokenServer struct {
	*api
	maxUses int

	mu                    sync.Mutex
	issuedCount, useCount int
}

func startTokenServer(t *testing.T, maxUses, lifetimeSeconds int) *tokenServer {
	s := &tokenServer{maxUses: maxUses}
	s.api = serve(t, func(w http.ResponseWriter, r request) {
		s.mu.Lock()
		defer s.mu.Unlock()
		w.Header().Set("Content-Type", "application/json")
		_, secret, _ := r.BasicAuth()
		isRefresh := strings.Contains(r.Text, "grant_type=refresh_token")
		if secret != clientSecret || isRefresh && !strings.HasSuffix(r.Text, fmt.Sprintf("refresh_token=refresh-%d", s.issuedCount)) {
			w.WriteHeader(http.StatusUnauthorized)
			fmt.Fprintf(w, `{"error":"invalid_client","error_description":%q}`, r.Text)
			return
		}
		s.issuedCount, s.useCount = s.issuedCount+1, 0
		fmt.Fprintf(w, `{"access_token":"%s%d","refresh_token":"refresh-%[2]d","expires_in":%d}`, accessTokenPrefix, s.issuedCount, lifetimeSeconds)
	})
	return s
}

// authorize answers 401, with an echo of the token, unless r has a valid one.
func (s *tokenServer) authorize(w http.ResponseWriter, r request) bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	token := strings.TrimPrefix(r.Header.Get("Authorization"), "Bearer ")
	if token == fmt.Sprint(accessTokenPrefix, s.issuedCount) && s.useCount < s.maxUses {
		s.useCount++
		return true
	}
	http.Error(w, "expired: "+token, http.StatusUnauthorized)
	return false
}

// runImport runs datastash import with more environment variables, and checks its exit status.
func runImport(t *testing.T, directory string, environment []string, expectedStatus int, arguments ...string) clitest.Result {
	t.Helper()
	cmd := clitest.Command(directory, append([]string{"import"}, arguments...)...)
	cmd.Env = append(cmd.Environ(), environment...)
	result := clitest.StartCommand(t, cmd).Wait()
	if result.Status != expectedStatus {
		t.Fatalf("import %q: exit status %d, expected %d\n%s", arguments, result.Status, expectedStatus, result.Stderr)
	}
	return result
}

func createSource(t *testing.T, csv string) (directory string) {
	directory = t.TempDir()
	clitest.Write(t, directory, "rows.csv", csv)
	return directory
}

// checkNoSecrets searches the output of a run and each file below directory.
func checkNoSecrets(t *testing.T, directory string, result clitest.Result) {
	t.Helper()
	text := result.Stdout + result.Stderr
	filepath.WalkDir(directory, func(path string, entry fs.DirEntry, err error) error {
		if err == nil && entry.Type().IsRegular() {
			text += clitest.Read(t, filepath.Dir(path), entry.Name())
		}
		return err
	})
	lacks(t, text, clientSecret, "token-", "refresh-")
}

func TestOAuth2RenewsOnceForAllConnections(t *testing.T) {
	t.Parallel()
	for grant, environment := range map[string][]string{
		"client_credentials": oauth2Environment,
		"refresh_token":      append([]string{"DATASTASH_OAUTH2_REFRESH_TOKEN=refresh-0"}, oauth2Environment...),
	} {
		tokens, directory := startTokenServer(t, 100, 3600), createSource(t, numbered(450))
		var accepted sync.Map
		a := serve(t, func(w http.ResponseWriter, r request) {
			if !tokens.authorize(w, r) {
				return
			}
			if _, isRepeated := accepted.LoadOrStore(r.Text, true); isRepeated {
				t.Errorf("%s was accepted twice", r.Text)
			}
			fmt.Fprintf(w, `{"echo":%q}`, strings.ReplaceAll(r.Header.Get("Authorization"), "Bearer ", ""))
		})
		result := runImport(t, directory, environment, 0, "rows.csv", "--to", a.URL, "--oauth2-token-url", tokens.URL,
			"--oauth2-scope", "read", "--oauth2-scope", "write", "--responses", "responses.jsonl", "--json")
		holds(t, result.Stderr, "450 written")
		holds(t, tokens.requests()[0].Text, "grant_type="+grant)
		if grant == "client_credentials" {
			holds(t, tokens.requests()[0].Text, "scope=read+write")
		}
		if tokens.count() != 5 {
			t.Errorf("%s: %d token requests, expected 5", grant, tokens.count())
		}
		checkNoSecrets(t, directory, result)
	}
}

func TestOAuth2RenewsBeforeExpiry(t *testing.T) {
	t.Parallel()
	clitest.SkipIfShort(t, "waits for a token to expire")
	tokens, a := startTokenServer(t, 0, 1), serve(t, nil)
	newJob(t, numbered(3), `url => %q http_method => post rate_limit => 2 `+oauth2Options, a.URL, tokens.URL).Run(0)
	if headers := a.each(func(r request) string { return r.Header.Get("Authorization") }); len(headers) != 3 || headers[0] == headers[2] {
		t.Errorf("the requests had the tokens %q", headers)
	}
}

func TestOAuth2StopsIfNewTokensAreRefused(t *testing.T) {
	t.Parallel()
	tokens, directory := startTokenServer(t, 0, 3600), createSource(t, numbered(200))
	a := serve(t, func(w http.ResponseWriter, r request) { tokens.authorize(w, r) })
	arguments := []string{"rows.csv", "--to", a.URL, "--oauth2-token-url", tokens.URL, "--json"}
	result := runImport(t, directory, oauth2Environment, 1, arguments...)
	holds(t, result.Stderr, "401", "new OAuth2 tokens are refused too")
	lacks(t, result.Stderr, "set aside")
	if tokens.count() > 3 {
		t.Errorf("%d token requests, expected at most 3", tokens.count())
	}
	checkNoSecrets(t, directory, result)

	result = runImport(t, directory, []string{oauth2Environment[0], oauth2Environment[1] + "-wrong"}, 1, arguments...)
	holds(t, result.Stderr, "cannot get an OAuth2 token", "invalid_client")
	checkNoSecrets(t, directory, result)
	holds(t, runImport(t, directory, nil, 2, arguments...).Stderr, "DATASTASH_OAUTH2_CLIENT_ID")
}

func TestOAuth2TokenStaysWithItsOrigin(t *testing.T) {
	t.Parallel()
	tokens, other := startTokenServer(t, 10, 3600), serve(t, nil)
	a := serve(t, func(w http.ResponseWriter, r request) {
		http.Redirect(w, r.Request, other.URL, http.StatusTemporaryRedirect)
	})
	newJob(t, numbered(1), `url => %q http_method => post `+oauth2Options, a.URL, tokens.URL).Run(0)
	same(t, other.each(func(r request) string { return r.Header.Get("Authorization") }), "")
}
