package cluster_test

import (
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"fmt"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/nats-io/nkeys"

	"datastash/internal/server/cluster"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestRoots(t *testing.T) {
	s, outside := newSite(t), t.TempDir()
	clitest.Write(t, outside, "secret.csv", "id\n1\n")
	s.write("t.csv", "id\n1\n")
	for link, target := range map[string]string{
		"file.csv": filepath.Join(outside, "secret.csv"), "folder": outside, "dangling.db": filepath.Join(outside, "new.db"), "inside.csv": s.path("t.csv"),
	} {
		if err := os.Symlink(target, s.path(link)); err != nil {
			t.Skip(err)
		}
	}
	s.worker()
	for _, c := range [][2]string{
		{filepath.Join(outside, "secret.csv"), "out.db"}, {filepath.Join("..", filepath.Base(outside), "secret.csv"), "out.db"},
		{"file.csv", "out.db"}, {"folder/secret.csv", "out.db"}, {"t.csv", "folder/out.db"}, {"t.csv", "dangling.db"},
	} {
		expect(t, s.run(c[0], "--to", c[1]), 1, "is not under a folder that the worker was given with --root")
	}
	equal(t, query(t, s.path("out.db"), "SELECT count(*) FROM sqlite_schema"), "0")
	expect(t, s.run("inside.csv", "--to", "out.db"), 0, "1 written")
}

func TestTLSAndPassword(t *testing.T) {
	const password = "open-sesame"
	keys, holder := t.TempDir(), httptest.NewTLSServer(nil)
	holder.Close()
	key, _ := x509.MarshalPKCS8PrivateKey(holder.TLS.Certificates[0].PrivateKey)
	certificate := string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: holder.Certificate().Raw}))
	// The server may run as another user.
	shared, err := os.MkdirTemp("", "datastash-tls")
	if err != nil || os.Chmod(shared, 0o755) != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { os.RemoveAll(shared) })
	clitest.Write(t, shared, "both.pem", certificate+string(pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: key})))
	user, _ := nkeys.CreateUser()
	seed, _ := user.Seed()
	public, _ := user.PublicKey()
	clitest.Write(t, keys, "user.nk", string(seed))
	ca := filepath.Join(shared, "both.pem")
	s := newSite(t, fmt.Sprintf("tls { cert_file: %q, key_file: %[1]q }", ca),
		fmt.Sprintf("authorization { users: [{user: ann, password: %q}, {nkey: %s}] }", password, public))
	s.write("t.csv", "id\n1\n")
	worker := s.worker("--nats-ca", ca, "--nats-nkey", filepath.Join(keys, "user.nk"))
	for _, c := range []struct {
		credentials, ca string
		status          int
		text            string
	}{
		{"ann:" + password, ca, 0, "1 written"},
		{"ann:" + password, "", 1, "certificate"},
		{"ann:not-" + password, ca, 1, "refuses the credentials"},
		{"ann:1/" + password, ca, 2, "write / as %2F"},
	} {
		r := s.run("t.csv", "--to", "out.db", "--nats", "tls://"+c.credentials+"@"+s.nats.Addr, "--nats-ca", c.ca)
		if expect(t, r, c.status, c.text); strings.Contains(r.Stderr+worker.Stderr.String(), password) {
			t.Error(r.Stderr)
		}
	}
}

func TestSecretsStayOutOfStatus(t *testing.T) {
	s, db := newSite(t), servers.Postgres(t)
	s.write("t.csv", "id\n1\n")
	db.Query(t, "CREATE VIEW t AS SELECT 1 AS id")
	worker := s.worker()
	r := s.run("t.csv", "--to", db.URL)
	expect(t, r, 1, "(worker ")
	client, err := cluster.Connect(t.Context(), cluster.Server{URL: s.nats.URL})
	if err != nil {
		t.Fatal(err)
	}
	defer client.Close()
	all, err := client.List(t.Context())
	if err != nil || len(all) != 1 || all[0].Error == "" {
		t.Fatal(all, err)
	}
	listing, _ := json.Marshal(all)
	if shown := r.Stderr + worker.Stderr.String() + string(listing); strings.Contains(shown, servers.Password) {
		t.Error(shown)
	}
}

func TestTransformsOnWorkers(t *testing.T) {
	s := &site{t, t.TempDir(), servers.NATS(t)} // not parallel, since it sets the environment
	s.write("t.csv", "id,email,note\n"+strings.Repeat("1,a@example.com,x\n2,b@example.com,y\n", 20_000)+"3,c@example.com,z\n")
	s.write("f.conf", `filter { mutate { add_field => { "origin" => "${ORIGIN:none}" } } }`)
	t.Setenv("ORIGIN", "the worker's secret")
	t.Setenv("DATASTASH_MASK_KEY", "k1")
	s.worker()
	os.Unsetenv("ORIGIN")
	flags := []string{"t.csv", "--to", "out.db", "--shard-size", "128KB", "--filter", "f.conf", "--dedupe", "id", "--mask", "email"}
	expect(t, s.run(flags...), 0, "3 written, 39998 dropped")
	equal(t, query(t, s.path("out.db"), "SELECT DISTINCT length(email), origin FROM t"), "64|none")

	t.Setenv("DATASTASH_MASK_KEY", "k2")
	expect(t, s.run(append(flags, "--table", "other")...), 1, "is not the same here")
	outside := filepath.Join(t.TempDir(), "words.json")
	clitest.Write(t, "", outside, `{"x":"y"}`)
	s.write("f.conf", `filter { translate { source => "note" target => "word" dictionary_path => "`+outside+`" } }`)
	expect(t, s.run("t.csv", "--to", "out.db", "--table", "other", "--filter", "f.conf"), 1, "--root")
	s.write("f.conf", `filter { uuid { target => "token" } }`)
	expect(t, s.run("t.csv", "--to", "out.db", "--table", "other", "--filter", "f.conf"), 2, "must run once on each row")
}
