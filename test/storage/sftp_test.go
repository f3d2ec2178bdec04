package storage_test

import (
	"crypto/ed25519"
	"encoding/pem"
	"errors"
	"io"
	"io/fs"
	"net"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/pkg/sftp"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/agent"
	"golang.org/x/crypto/ssh/knownhosts"

	"datastash/internal/testutil/clitest"
	"datastash/internal/testutil/servers"
)

func TestSFTP(t *testing.T) {
	server := servers.OpenSSH(t)
	writeContainer(t, server.Directory, "drop", feedMembers...)
	writeContainer(t, server.Directory, "feed.zip", feedMembers...)
	for name, test := range map[string]func(*testing.T, *servers.SFTPServer, string){
		"sources": testSFTPSources, "destination": testSFTPDestination, "keys": testSFTPKeys, "host keys": testSFTPHostKeys,
		"lost connection": testSFTPLostConnection, "page": testSFTPPage,
	} {
		t.Run(name, func(t *testing.T) {
			server.SetEnvironment(t)
			test(t, server, t.TempDir())
		})
	}
}

func testSFTPSources(t *testing.T, server *servers.SFTPServer, directory string) {
	for source, expectedIDs := range map[string]string{
		"/drop/b.csv": "3", "/drop": "1 2 3", "/drop/2024/*": "1 2", "/*/?.csv": "3", "/feed.zip!/b.csv": "3",
	} {
		checkIDs(t, directory, server.URL+source, expectedIDs)
	}
	checkIDs(t, directory, strings.TrimSuffix(server.URL, server.Directory)+"/~/drop/*.csv", "3")
	runCommand(t, directory, "import "+server.URL+"/drop --to out.db", 0, "3 written")
	runCommand(t, directory, "import "+server.URL+"/drop --to out.db", 0, "0 written")
	runCommand(t, directory, "import "+server.URL+"/x.csv --to -", 1, "x.csv: file does not exist")
}

func testSFTPDestination(t *testing.T, server *servers.SFTPServer, directory string) {
	table, destination := buildLargeTable(3000), " --to "+server.URL+"/out/a.csv"
	clitest.Write(t, directory, "large.csv", table)
	clitest.Write(t, directory, "small.csv", formatTable("1"))
	clitest.Write(t, directory, "malformed.csv", formatTable("1")+"2,Bob\n3,Cy,extra\n4,Di\n")
	runCommand(t, directory, "import large.csv"+destination, 0)
	runCommand(t, directory, "import small.csv"+destination, 1, "exists", "--force")
	runCommand(t, directory, "import malformed.csv --force --on-error fail"+destination, 1)
	checkEqual(t, clitest.Read(t, server.Directory, "out/a.csv") == table, true)
	runCommand(t, directory, "import small.csv --force"+destination, 0)
	checkEqual(t, clitest.Read(t, server.Directory, "out/a.csv"), "id,name\r\n1,Ann\r\n")
	entries, _ := os.ReadDir(filepath.Join(server.Directory, "out"))
	checkEqual(t, len(entries), 1)
	os.RemoveAll(filepath.Join(server.Directory, "out"))
}

// serveConnections calls handle for each connection to a new listener, whose address it returns.
func serveConnections(t *testing.T, network, address string, handle func(net.Conn)) string {
	listener, err := net.Listen(network, address)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			go func() {
				defer conn.Close()
				handle(conn)
			}()
		}
	}()
	return listener.Addr().String()
}

func testSFTPKeys(t *testing.T, server *servers.SFTPServer, directory string) {
	source := server.URL + "/drop/b.csv"
	block, _ := ssh.MarshalPrivateKeyWithPassphrase(server.ClientKey, "", []byte("phrase"))
	clitest.Write(t, directory, "encrypted", string(pem.EncodeToMemory(block)))
	t.Setenv("DATASTASH_SFTP_KEY", "encrypted")
	runCommand(t, directory, "import "+source+" --to -", 1, "DATASTASH_SFTP_KEY_PASSPHRASE")
	t.Setenv("DATASTASH_SFTP_KEY_PASSPHRASE", "phrase")
	checkIDs(t, directory, source, "3")
	t.Setenv("DATASTASH_SFTP_KEY", "")
	runCommand(t, directory, "import "+source+" --to -", 1, "refused the login")
	keyring := agent.NewKeyring()
	keyring.Add(agent.AddedKey{PrivateKey: server.ClientKey})
	t.Setenv("SSH_AUTH_SOCK", serveConnections(t, "unix", filepath.Join(directory, "agent"), func(conn net.Conn) { agent.ServeAgent(keyring, conn) }))
	checkIDs(t, directory, source, "3")
	t.Setenv("SSH_AUTH_SOCK", "")
	writeFiles(t, os.Getenv("HOME"), archiveMember{".ssh/id_ed25519", clitest.Read(t, "", server.KeyPath)})
	checkIDs(t, directory, source, "3")
}

func newSigner() ssh.Signer {
	_, key, _ := ed25519.GenerateKey(nil)
	signer, _ := ssh.NewSignerFromKey(key)
	return signer
}

func testSFTPHostKeys(t *testing.T, server *servers.SFTPServer, directory string) {
	arguments := "import " + server.URL + "/drop/b.csv --to -"
	t.Setenv("DATASTASH_SFTP_KNOWN_HOSTS", "")
	runCommand(t, directory, arguments, 1, "is unknown", "SHA256:", "ssh-keyscan -p")
	writeFiles(t, os.Getenv("HOME"), archiveMember{".ssh/known_hosts", knownhosts.Line([]string{server.Addr}, newSigner().PublicKey())})
	runCommand(t, directory, arguments, 1, "differs from", "known_hosts:1")
}

func testSFTPLostConnection(t *testing.T, server *servers.SFTPServer, directory string) {
	table := buildLargeTable(3000)
	clitest.Write(t, server.Directory, "large.csv", table)
	var connectionCount atomic.Int32
	relay := serveConnections(t, "tcp", "127.0.0.1:0", func(client net.Conn) {
		upstream, err := net.Dial("tcp", server.Addr)
		if err != nil {
			return
		}
		defer upstream.Close()
		go func() {
			io.Copy(upstream, client)
			upstream.Close()
		}()
		if connectionCount.Add(1) == 1 {
			io.CopyN(client, upstream, 2<<20)
		} else {
			io.Copy(client, upstream)
		}
	})
	_, key, _ := strings.Cut(clitest.Read(t, "", server.KnownHostsPath), " ")
	clitest.Write(t, directory, "known_hosts", knownhosts.Normalize(relay)+" "+key)
	t.Setenv("DATASTASH_SFTP_KNOWN_HOSTS", "known_hosts")
	runCommand(t, directory, "import "+strings.Replace(server.URL, server.Addr, relay, 1)+"/large.csv --to out.csv", 0)
	checkEqual(t, clitest.Read(t, directory, "out.csv") == table, true)
	checkEqual(t, connectionCount.Load(), 2)
}

func testSFTPPage(t *testing.T, server *servers.SFTPServer, _ string) {
	hubURL := startHub(t, "--allow-network 127.0.0.1 --root "+server.URL+"/drop/2024")
	checkFetch(t, hubURL, server.URL+"/drop/2024/jan.jsonl", 200, "jan.jsonl")
	checkFetch(t, hubURL, server.URL+"/drop/b.csv", 400, "not under a URL")
	// With a password in the URL, the server's own key is not offered.
	checkFetch(t, hubURL, strings.Replace(server.URL, "@", ":hunter2@", 1)+"/drop/b.csv", 400, "refused the login")
}

// startPasswordServer serves SFTP in this process, since OpenSSH checks passwords only of system accounts.
func startPasswordServer(t *testing.T, expectedPassword string) (address string) {
	config := &ssh.ServerConfig{PasswordCallback: func(_ ssh.ConnMetadata, password []byte) (*ssh.Permissions, error) {
		if string(password) != expectedPassword {
			return nil, errors.New("wrong password")
		}
		return nil, nil
	}}
	hostKey, home := newSigner(), t.TempDir()
	config.AddHostKey(hostKey)
	address = serveConnections(t, "tcp", "127.0.0.1:0", func(conn net.Conn) {
		_, channels, requests, err := ssh.NewServerConn(conn, config)
		if err != nil {
			return
		}
		go ssh.DiscardRequests(requests)
		for offer := range channels {
			channel, requests, _ := offer.Accept()
			(<-requests).Reply(true, nil)
			server, _ := sftp.NewServer(channel)
			server.Serve()
		}
	})
	clitest.Write(t, home, "known_hosts", knownhosts.Line([]string{address}, hostKey.PublicKey()))
	(&servers.SFTPServer{KnownHostsPath: filepath.Join(home, "known_hosts")}).SetEnvironment(t)
	return address
}

func TestSFTPPassword(t *testing.T) {
	address, remote, directory := startPasswordServer(t, "hunter2/@"), t.TempDir(), t.TempDir()
	clitest.Write(t, remote, "a.csv", formatTable("1")+"2,Bob\n3,Cy,extra\n4,Di\n")
	url := "sftp://ann:hunter2%2F%40@" + address + remote
	for arguments, expectedStatus := range map[string]int{
		url + "/*.csv --to out.db --audit": 3, url + "/a.csv --to " + url + "/out.jsonl": 3, url + "/x*.csv --to -": 1, url + "/x.csv --to -": 1,
		url + "/a.csv --to " + url + "/a.csv": 1, url + "/a.csv --to " + url + "/out.pdf": 2,
		"sftp://ann:hunter2@" + address + "/a.csv --to -": 1, "sftp://ann:hunter2/x@" + address + "/a.csv --to -": 1,
	} {
		result := runCommand(t, directory, "import "+arguments, expectedStatus)
		checkNoPassword(t, result.Stdout+result.Stderr)
	}
	filepath.WalkDir(directory, func(path string, entry fs.DirEntry, _ error) error {
		if !entry.IsDir() {
			checkNoPassword(t, path+clitest.Read(t, "", path))
		}
		return nil
	})
	checkFetch(t, startHub(t, ""), url+"/a.csv", 400, "not a public address")
	checkFetch(t, startHub(t, "--allow-network 127.0.0.1"), url+"/a.csv", 200, "a.csv")
	t.Setenv("DATASTASH_SFTP_PASSWORD", "hunter2/@")
	checkIDs(t, directory, "sftp://ann@"+address+remote+"/out.jsonl", "1 2 4")
}
