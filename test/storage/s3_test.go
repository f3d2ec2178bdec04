package storage_test

import (
	"compress/gzip"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"testing"

	"github.com/minio/minio-go/v7"

	"datastash/internal/connector/sqldb"
	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

// bucket is one subtest's view of the server: its keys start with prefix.
type bucket struct {
	*servers.S3Server
	t                      *testing.T
	prefix, url, directory string
}

func TestS3(t *testing.T) {
	server := servers.SeaweedFS(t)
	for name, test := range map[string]func(*testing.T, *bucket){
		"sources": testS3Sources, "destination": testS3Destination, "multipart": testS3Multipart, "paging": testS3Paging,
		"credentials": testS3Credentials, "killed": testS3KilledImport, "truncated": testS3TruncatedResponse,
		"worker": testS3Worker, "page": testS3Page, "input": testS3Input, "backup": testS3InputBackup, "resume": testS3InputResume,
		"watch": testS3InputWatch, "outage": testS3OutputOutage, "output": testS3Output, "restore": testS3OutputRestore,
	} {
		t.Run(name, func(t *testing.T) {
			servers.SetS3Environment(t, server.URL)
			test(t, &bucket{server, t, name + "/", "s3://test/" + name + "/", t.TempDir()})
		})
	}
}

func (b *bucket) putObject(key, content string) {
	b.t.Helper()
	if _, err := b.Client.PutObject(b.t.Context(), "test", b.prefix+key, strings.NewReader(content), int64(len(content)), minio.PutObjectOptions{}); err != nil {
		b.t.Fatal(err)
	}
}

// readObjects returns the keys below directory without b.prefix, and the objects' decompressed contents.
func (b *bucket) readObjects(directory string) (keys, contents []string) {
	b.t.Helper()
	for info := range b.Client.ListObjectsIter(b.t.Context(), "test", minio.ListObjectsOptions{Prefix: b.prefix + directory, Recursive: true}) {
		var reader io.Reader
		reader, err := b.Client.GetObject(b.t.Context(), "test", info.Key, minio.GetObjectOptions{})
		if err == nil && strings.HasSuffix(info.Key, ".gz") {
			reader, err = gzip.NewReader(reader)
		}
		if err != nil {
			b.t.Fatal(info.Err, err)
		}
		content, err := io.ReadAll(reader)
		if err != nil {
			b.t.Fatal(err)
		}
		keys, contents = append(keys, strings.TrimPrefix(info.Key, b.prefix)), append(contents, string(content))
	}
	return keys, contents
}

// startProxy directs the commands through handle, which may call forward.
func (b *bucket) startProxy(handle func(w http.ResponseWriter, r *http.Request, forward http.Handler)) {
	target, _ := url.Parse(b.URL)
	forward := httputil.NewSingleHostReverseProxy(target)
	forward.FlushInterval = -1
	proxy := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { handle(w, r, forward) }))
	b.t.Cleanup(proxy.Close)
	b.t.Setenv("AWS_ENDPOINT_URL", proxy.URL)
}

// truncatingWriter calls onLimit, and drops the connection, after remaining bytes.
type truncatingWriter struct {
	http.ResponseWriter
	remaining int
	onLimit   func()
}

func (w *truncatingWriter) Write(p []byte) (int, error) {
	if w.remaining -= len(p); w.remaining < 0 {
		w.onLimit()
		panic(http.ErrAbortHandler)
	}
	return w.ResponseWriter.Write(p)
}

func checkEqual[T comparable](t *testing.T, actual, expected T) {
	t.Helper()
	if actual != expected {
		t.Errorf("got %.300v, expected %.300v", actual, expected)
	}
}

// buildLargeTable returns rowCount rows of about 1 KB each.
func buildLargeTable(rowCount int) string {
	var table strings.Builder
	table.WriteString("id,name\r\n")
	for i := range rowCount {
		fmt.Fprintf(&table, "%d,%s\r\n", i, strings.Repeat("x", 1000))
	}
	return table.String()
}

func testS3Sources(t *testing.T, b *bucket) {
	for key, content := range map[string]string{
		"in/a.csv": formatTable("1"), "in/2024/b.csv.gz": clitest.Gzip(formatTable("2")), "in/.c.csv": formatTable("9"), "in/notes.pdf": "%PDF-",
		"odd/a+b#[1]%20?.csv": formatTable("4"), "feed.zip": buildZip(feedMembers...), "feed.tgz": clitest.Gzip(buildTar(feedMembers...)),
	} {
		b.putObject(key, content)
	}
	for source, expectedIDs := range map[string]string{
		"in/a.csv": "1", "in/*.csv": "1", "in/**/*.csv*": "2 1", "in": "2 1", "in/": "2 1", "odd/a+b#[1]%20?.csv": "4", "odd/*": "4",
		"feed.zip": "1 2 3", "feed.tgz!/2024/*": "1 2",
	} {
		checkIDs(t, b.directory, b.url+source, expectedIDs)
	}
	runCommand(t, b.directory, "validate "+b.url+"in/a.csv", 0)
	runCommand(t, b.directory, "import "+b.url+"in/ --to out.db", 0, "2 written", "notes.pdf: skipped")
	runCommand(t, b.directory, "import "+b.url+"in/ --to out.db", 0, "0 written")
	runCommand(t, b.directory, "import "+b.url+"x.csv --to -", 1, b.url+"x.csv: file does not exist")
	runCommand(t, b.directory, "import "+b.url+"x*.csv --to -", 1, "matches nothing")
	runCommand(t, b.directory, "import s3://missing/*.csv --to -", 1, "bucket does not exist")
}

func testS3Destination(t *testing.T, b *bucket) {
	clitest.Write(t, b.directory, "a.csv", formatTable("1"))
	clitest.Write(t, b.directory, "b.csv", formatTable("2"))
	runCommand(t, b.directory, "import a.csv --to "+b.url+"out.csv", 0)
	runCommand(t, b.directory, "import b.csv --to "+b.url+"out.csv", 1, "exists", "--force")
	checkIDs(t, b.directory, b.url+"out.csv", "1")
	runCommand(t, b.directory, "import b.csv --force --to "+b.url+"out.csv", 0)
	checkIDs(t, b.directory, b.url+"out.csv", "2")
	runCommand(t, b.directory, "import a.csv --to "+b.url+"out.parquet", 0)
	_, contents := b.readObjects("out.parquet")
	checkEqual(t, strings.HasPrefix(contents[0], "PAR1") && strings.HasSuffix(contents[0], "PAR1"), true)
	// The object appears between the first check and the upload.
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == http.MethodPut {
			b.putObject("race.csv", formatTable("7"))
		}
		forward.ServeHTTP(w, r)
	})
	runCommand(t, b.directory, "import a.csv --to "+b.url+"race.csv", 1, "exists")
	checkIDs(t, b.directory, b.url+"race.csv", "7")
}

func testS3Multipart(t *testing.T, b *bucket) {
	table := buildLargeTable(9000)
	clitest.Write(t, b.directory, "large.csv", table)
	var isFailing atomic.Bool
	var abortCount atomic.Int32
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if r.Method == http.MethodDelete {
			abortCount.Add(1)
		}
		if r.URL.Query().Get("partNumber") == "2" && isFailing.Load() {
			io.Copy(io.Discard, r.Body)
			w.WriteHeader(http.StatusForbidden)
			return
		}
		forward.ServeHTTP(w, r)
	})
	isFailing.Store(true)
	runCommand(t, b.directory, "import large.csv --to "+b.url+"out.csv", 1, "403")
	keys, _ := b.readObjects("")
	checkEqual(t, len(keys), 0)
	checkEqual(t, abortCount.Load(), 1)
	isFailing.Store(false)
	runCommand(t, b.directory, "import large.csv --to "+b.url+"out.csv", 0)
	_, contents := b.readObjects("")
	checkEqual(t, strings.Join(contents, "") == table, true)
}

func testS3Paging(t *testing.T, b *bucket) {
	var group sync.WaitGroup
	for worker := range 4 {
		group.Go(func() {
			for i := worker; i < 1002; i += 4 {
				b.putObject(fmt.Sprintf("%04d.csv", i), formatTable(strconv.Itoa(i)))
			}
		})
	}
	group.Wait()
	checkIDs(t, b.directory, b.url+"?001.csv", "1 1001")
}

func testS3Credentials(t *testing.T, b *bucket) {
	b.putObject("a.csv", formatTable("1"))
	source := b.url + "a.csv"
	var requestCount atomic.Int32
	metadata := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		requestCount.Add(1)
		switch {
		case r.FormValue("Action") == "AssumeRole":
			fmt.Fprintf(w, `<AssumeRoleResponse xmlns="https://sts.amazonaws.com/doc/2011-06-15/"><AssumeRoleResult><Credentials><AccessKeyId>%s</AccessKeyId>`+
				`<SecretAccessKey>%s</SecretAccessKey></Credentials></AssumeRoleResult></AssumeRoleResponse>`, servers.User, servers.Password)
		case strings.HasSuffix(r.URL.Path, "/role"):
			fmt.Fprintf(w, `{"Code":"Success","AccessKeyId":%q,"SecretAccessKey":%q,"Expiration":"2100-01-01T00:00:00Z"}`, servers.User, servers.Password)
		default:
			io.WriteString(w, "role")
		}
	}))
	defer metadata.Close()
	t.Setenv("AWS_EC2_METADATA_SERVICE_ENDPOINT", metadata.URL)
	t.Setenv("AWS_ENDPOINT_URL_STS", metadata.URL)
	t.Setenv("AWS_SECRET_ACCESS_KEY", "wrong")
	runCommand(t, b.directory, "import "+source+" --to -", 1, "SignatureDoesNotMatch")
	t.Setenv("AWS_ACCESS_KEY_ID", "")
	t.Setenv("AWS_SECRET_ACCESS_KEY", "")
	runCommand(t, b.directory, "import "+source+" --to -", 1, "no AWS credentials")
	checkEqual(t, requestCount.Load(), 0)
	t.Setenv("AWS_EC2_METADATA_DISABLED", "false") // The endpoint is the mock above.
	checkIDs(t, b.directory, source, "1")
	t.Setenv("AWS_EC2_METADATA_DISABLED", "true")
	clitest.Write(t, b.directory, "config", fmt.Sprintf("[profile keys]\naws_access_key_id=%s\naws_secret_access_key=%s\n"+
		"[profile base]\naws_access_key_id=a\naws_secret_access_key=b\n[profile role]\nrole_arn=arn:test\nsource_profile=base\n", servers.User, servers.Password))
	t.Setenv("AWS_CONFIG_FILE", filepath.Join(b.directory, "config"))
	for _, profile := range []string{"keys", "role"} {
		t.Setenv("AWS_PROFILE", profile)
		checkIDs(t, b.directory, source, "1")
	}
	t.Setenv("AWS_PROFILE", "typo")
	runCommand(t, b.directory, "import "+source+" --to -", 1, `"typo" does not exist`)
	for _, location := range []string{"s3://key:hunter2@test/a.csv", "s3://key:hunter2/hunter2@test/*.csv"} {
		checkNoPassword(t, runCommand(t, b.directory, "import "+location+" --to -", 1, "AWS_ACCESS_KEY_ID").Stderr)
	}
}

func checkNoPassword(t *testing.T, text string) {
	t.Helper()
	if strings.Contains(text, "hunter2") {
		t.Errorf("the password is in:\n%.2000s", text)
	}
}

// parseRangeStart returns the first offset of a request's Range, or 0.
func parseRangeStart(r *http.Request) (offset int) {
	fmt.Sscanf(r.Header.Get("Range"), "bytes=%d-", &offset)
	return offset
}

// checkLargeTable checks that a table of out.db has the rows of buildLargeTable once each.
func checkLargeTable(t *testing.T, directory, table string, rowCount int) {
	t.Helper()
	address, _ := sqldb.ParseAddress(filepath.Join(directory, "out.db"))
	db := sqldb.Open(address, nil)
	defer db.Close()
	rows, err := db.Query(t.Context(), "SELECT count(*), count(DISTINCT id) FROM "+table)
	checkEqual(t, fmt.Sprint(rows, err), fmt.Sprintf("[[%d %[1]d]] <nil>", rowCount))
}

func testS3KilledImport(t *testing.T, b *bucket) {
	const rowCount = 30000
	b.putObject("large.csv", buildLargeTable(rowCount))
	var resumeOffset atomic.Int64
	var isResumed atomic.Bool
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		if offset := parseRangeStart(r); offset > 0 && isResumed.Load() {
			resumeOffset.Store(int64(offset))
		} else if offset > 0 { // the load, which follows the first pass
			w = &truncatingWriter{w, 25 << 20, func() { <-r.Context().Done() }}
		}
		forward.ServeHTTP(w, r)
	})
	arguments := "import " + b.url + "large.csv --to out.db"
	process := clitest.Start(t, b.directory, strings.Fields(arguments)...)
	address, _ := sqldb.ParseAddress(filepath.Join(b.directory, "out.db"))
	clitest.Await(t, "a commit", func() bool {
		if _, err := os.Stat(address.Path); err != nil {
			return false
		}
		db := sqldb.Open(address, nil)
		defer db.Close()
		rows, _ := db.Query(t.Context(), "SELECT id FROM large LIMIT 1")
		return len(rows) > 0
	})
	process.Stop(os.Kill)
	isResumed.Store(true)
	runCommand(t, b.directory, arguments, 0, "continuing after line")
	checkLargeTable(t, b.directory, "large", rowCount)
	if resumeOffset.Load() < 1000 {
		t.Errorf("the load resumed with a Range from offset %d", resumeOffset.Load())
	}
}

func testS3TruncatedResponse(t *testing.T, b *bucket) {
	table := buildLargeTable(1000)
	b.putObject("large.csv", table)
	var isReplacing atomic.Bool
	b.startProxy(func(w http.ResponseWriter, r *http.Request, forward http.Handler) {
		forward.ServeHTTP(&truncatingWriter{w, 300 << 10, func() {
			if isReplacing.Swap(false) {
				b.putObject("large.csv", strings.ToUpper(table))
			}
		}}, r)
	})
	runCommand(t, b.directory, "import "+b.url+"large.csv --to out.csv", 0)
	checkEqual(t, clitest.Read(t, b.directory, "out.csv") == table, true)
	isReplacing.Store(true)
	runCommand(t, b.directory, "import "+b.url+"large.csv --to other.csv", 1, "changed while it was being read")
}
