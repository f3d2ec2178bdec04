// Package databases times `datastash import` beside the bulk loaders of Postgres
// and MariaDB, on servers that it starts. The peer gets a ready table; datastash
// infers the types and creates its own. They alternate, after one load that is not timed.
//
//	go test ./bench/databases -bench . -benchtime 3x
package databases

import (
	"bufio"
	"flag"
	"fmt"
	"math/rand/v2"
	"os"
	"os/exec"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

var (
	rows   = flag.Int("rows", 1_000_000, "rows to load")
	binary = flag.String("binary", "", "the datastash to measure; by default one is built")
)

const (
	postgresColumns = "sku TEXT, name TEXT, keywords TEXT, section TEXT, price NUMERIC, id BIGINT, sold DATE"
	postgresDigest  = "SELECT count(*), sum(hashtext(sales::text)) FROM sales"
)

func BenchmarkPostgres(b *testing.B) {
	server := servers.Postgres(b)
	compareLoads(b, server, comparison{
		reset: "CHECKPOINT", createTable: "CREATE TABLE sales (" + postgresColumns + ")", digest: postgresDigest,
		peer: []string{clitest.RequireExecutable(b, "psql"), "-X", "-c", `\copy sales FROM sales.csv CSV HEADER`, server.URL},
	})
}

// BenchmarkPostgresUpsert compares with a copy to a staging table and one INSERT.
func BenchmarkPostgresUpsert(b *testing.B) {
	server := servers.Postgres(b)
	compareLoads(b, server, comparison{
		reset: "CHECKPOINT", createTable: "CREATE TABLE sales (" + postgresColumns + ", PRIMARY KEY (id))", digest: postgresDigest,
		flags: []string{"--key", "ID"},
		peer: []string{clitest.RequireExecutable(b, "psql"), "-X", "-1", "-c", "CREATE TEMP TABLE staging (LIKE sales)",
			"-c", `\copy staging FROM sales.csv CSV HEADER`, "-c", `INSERT INTO sales SELECT * FROM staging ON CONFLICT (id) DO UPDATE SET
				(sku, name, keywords, section, price, sold) = (excluded.sku, excluded.name, excluded.keywords, excluded.section, excluded.price, excluded.sold)`,
			server.URL},
	})
}

func BenchmarkMariaDB(b *testing.B) {
	server := servers.MariaDB(b)
	compareLoads(b, server, comparison{
		reset:       "FLUSH TABLES",
		createTable: "CREATE TABLE sales (sku TEXT, name TEXT, keywords TEXT, section TEXT, price DECIMAL(10,2), id BIGINT, sold DATE) CHARSET utf8mb4",
		digest:      "SELECT count(*), sum(crc32(concat_ws('|', sku, name, keywords, section, round(price, 2), id, sold))) FROM sales",
		peer: []string{clitest.RequireExecutable(b, "mariadb"), "--no-defaults", "--local-infile", "-h127.0.0.1", "-P" + strconv.Itoa(server.Port),
			"-u" + servers.User, "-p" + servers.Password, "test", "-e",
			`LOAD DATA LOCAL INFILE 'sales.csv' INTO TABLE sales CHARACTER SET utf8mb4 FIELDS TERMINATED BY ',' ENCLOSED BY '"' IGNORE 1 LINES`},
	})
}

// A comparison holds the SQL statements and the commands of one benchmark.
type comparison struct {
	reset       string // runs before each load
	createTable string // for the peer
	digest      string // must give the same result after both loads
	flags       []string
	peer        []string
}

func compareLoads(b *testing.B, server *servers.Server, c comparison) {
	dir := b.TempDir()
	writeSales(b, filepath.Join(dir, "sales.csv"))
	program := *binary
	if program == "" {
		program = filepath.Join(dir, "datastash")
		run(b, ".", "go", "build", "-o", program, "datastash/cmd/datastash")
	}
	load := func(setup string, command ...string) (time.Duration, string) {
		server.Query(b, "DROP TABLE IF EXISTS sales; "+setup)
		server.Query(b, c.reset)
		return run(b, dir, command...), server.Query(b, c.digest)
	}
	load(c.createTable, c.peer...) // A server's first load also creates its log files.
	var ownTotal, peerTotal time.Duration
	for b.Loop() {
		ownTime, actual := load("", append([]string{program, "import", "sales.csv", "--to", server.URL}, c.flags...)...)
		peerTime, expected := load(c.createTable, c.peer...)
		if actual != expected {
			b.Fatalf("the tables differ: %s and %s", actual, expected)
		}
		ownTotal, peerTotal = ownTotal+ownTime, peerTotal+peerTime
	}
	b.ReportMetric(0, "ns/op")
	b.ReportMetric(ownTotal.Seconds()/float64(b.N), "datastash-s")
	b.ReportMetric(peerTotal.Seconds()/float64(b.N), "peer-s")
	b.ReportMetric(float64(peerTotal)/float64(ownTotal), "times-as-fast")
}

func run(b *testing.B, dir string, command ...string) time.Duration {
	cmd, began := exec.Command(command[0], command[1:]...), time.Now()
	cmd.Dir = dir
	if output, err := cmd.CombinedOutput(); err != nil {
		b.Fatalf("%s: %v\n%s", command[0], err, output)
	}
	return time.Since(began)
}

// writeSales makes a product export of about 100 bytes a row, the same each time.
func writeSales(b *testing.B, path string) {
	file, err := os.Create(path)
	if err != nil {
		b.Fatal(err)
	}
	defer file.Close()
	out, random := bufio.NewWriter(file), rand.New(rand.NewPCG(1, 1))
	words := strings.Fields("Oak Linen Copper Folding Café Travel Table Basket Mirror Candle Teapot Blanket Ladder Helmet")
	word := func() string { return words[random.IntN(len(words))] }
	fmt.Fprintln(out, "Sku,Name,Keywords,Section,Price,ID,Sold")
	for id := range *rows {
		fmt.Fprintf(out, "SK-%07d,%s %s %s,\"%s, %s, %s, %s\",%s,%.2f,%d,2024-%02d-%02d\n", random.IntN(1e7), word(), word(), word(),
			word(), word(), word(), word(), word(), random.Float64()*500, id+1, 1+random.IntN(12), 1+random.IntN(28))
	}
	if err := out.Flush(); err != nil {
		b.Fatal(err)
	}
}
