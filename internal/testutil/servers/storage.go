package servers

import (
	"crypto/ed25519"
	"encoding/pem"
	"fmt"
	"net"
	"os"
	"os/user"
	"path/filepath"
	"strconv"
	"strings"
	"testing"

	"github.com/minio/minio-go/v7"
	"github.com/minio/minio-go/v7/pkg/credentials"
	"golang.org/x/crypto/ssh"
	"golang.org/x/crypto/ssh/knownhosts"

	"datastash/internal/testutil/clitest"
)

// S3Server is a SeaweedFS server that accepts User and Password as its access key.
type S3Server struct {
	*Server
	Client *minio.Client
}

// SeaweedFS starts an S3 server. All its listeners are on loopback, and its telemetry is off.
// Its first write waits about 12 seconds, so share it between subtests.
func SeaweedFS(t testing.TB) *S3Server {
	weed := "/var/tmp/datastash-ci-seaweedfs/bin/weed" // where .ci/run installs it
	if _, err := os.Stat(weed); err != nil || testing.Short() {
		weed = findExecutable(t, "weed")
	}
	s := newServer(t)
	identities := fmt.Sprintf(`{"identities":[{"name":"test","credentials":[{"accessKey":%q,"secretKey":%q}],"actions":["Admin","Read","Write","List"]}]}`, User, Password)
	s.command = []string{
		weed, "server", "-dir=" + s.dir, "-ip=127.0.0.1", "-ip.bind=127.0.0.1", "-master.telemetry=false", "-master.raftHashicorp",
		"-master.electionTimeout=100ms", "-master.heartbeatInterval=50ms", "-master.volumeSizeLimitMB=256", "-volume.max=1000", "-volume.minFreeSpace=0",
		"-filer", "-filer.localSocket=" + filepath.Join(s.dir, "filer.sock"), "-s3", "-s3.localSocket=" + filepath.Join(s.dir, "s3.sock"),
		"-s3.config=" + s.write("s3.json", identities), "-s3.port=" + strconv.Itoa(s.Port), "-s3.port.iceberg=0",
	}
	var listeners []net.Listener
	for _, flag := range strings.Fields("master.port master.port.grpc volume.port volume.port.grpc filer.port filer.port.grpc s3.port.grpc") {
		listener, err := net.Listen("tcp", "127.0.0.1:0")
		if err != nil {
			t.Fatal(err)
		}
		port := listener.Addr().(*net.TCPAddr).Port
		listeners, s.command = append(listeners, listener), append(s.command, fmt.Sprintf("-%s=%d", flag, port))
		service, _, _ := strings.Cut(flag, ".")
		t.Cleanup(func() { os.Remove(fmt.Sprintf("/tmp/seaweedfs-%s-grpc-%d.sock", service, port)) }) // which has no flag
	}
	for _, listener := range listeners {
		listener.Close()
	}
	s.URL = "http://" + s.Addr
	s.Start()
	client, err := minio.New(s.Addr, &minio.Options{Creds: credentials.NewStaticV4(User, Password, ""), Region: "us-east-1"})
	if err != nil {
		t.Fatal(err)
	}
	clitest.Await(t, "SeaweedFS to create a bucket", func() bool { return client.MakeBucket(t.Context(), "test", minio.MakeBucketOptions{}) == nil })
	return &S3Server{s, client}
}

// SetS3Environment directs the AWS client of the test's commands to endpoint, with User's
// credentials. It disables the instance metadata service and the user's own profiles.
func SetS3Environment(t testing.TB, endpoint string) {
	for _, variable := range os.Environ() {
		if name, _, _ := strings.Cut(variable, "="); strings.HasPrefix(name, "AWS_") {
			t.Setenv(name, "")
		}
	}
	for name, value := range map[string]string{
		"AWS_ENDPOINT_URL": endpoint, "AWS_EC2_METADATA_DISABLED": "true", "AWS_ACCESS_KEY_ID": User, "AWS_SECRET_ACCESS_KEY": Password,
		"AWS_REGION": "us-east-1", "AWS_CONFIG_FILE": os.DevNull, "AWS_SHARED_CREDENTIALS_FILE": os.DevNull,
	} {
		t.Setenv(name, value)
	}
}

// SFTPServer is an OpenSSH server that accepts one key. Its URL names Directory.
type SFTPServer struct {
	*Server
	// Directory is writable for the server.
	Directory string
	// ClientKey is the accepted key, and KeyPath its file.
	ClientKey ed25519.PrivateKey
	KeyPath   string
	// KnownHostsPath has the server's Ed25519 key, but not its ECDSA key.
	KnownHostsPath string
}

// OpenSSH starts an SFTP server for the user who runs the test.
func OpenSSH(t testing.TB) *SFTPServer {
	sshd, keygen := findExecutable(t, "sshd"), findExecutable(t, "ssh-keygen")
	s := &SFTPServer{Server: newServer(t)}
	s.keepsUser = true
	s.Directory = filepath.Join(s.dir, "files")
	s.setUp("mkdir", s.Directory)
	s.setUp(keygen, "-q", "-N", "", "-t", "ed25519", "-f", "ed25519")
	s.setUp(keygen, "-q", "-N", "", "-t", "ecdsa", "-f", "ecdsa")
	s.KnownHostsPath = s.write("known_hosts", knownhosts.Normalize(s.Addr)+" "+clitest.Read(t, s.dir, "ed25519.pub"))
	_, s.ClientKey, _ = ed25519.GenerateKey(nil) // None of these three fails for an Ed25519 key.
	signer, _ := ssh.NewSignerFromKey(s.ClientKey)
	block, _ := ssh.MarshalPrivateKey(s.ClientKey, "")
	s.KeyPath = s.write("client_key", string(pem.EncodeToMemory(block)))
	config := fmt.Sprintf("ListenAddress %s\nHostKey %s/ecdsa\nHostKey %[2]s/ed25519\nAuthorizedKeysFile %s\n", s.Addr, s.dir,
		s.write("authorized_keys", string(ssh.MarshalAuthorizedKey(signer.PublicKey()))))
	config += "PidFile none\nStrictModes no\nUsePAM no\nPasswordAuthentication no\nKbdInteractiveAuthentication no\nDisableForwarding yes\n"
	config += "Subsystem sftp internal-sftp\nForceCommand internal-sftp -d " + s.Directory + "\n"
	s.command = []string{sshd, "-D", "-e", "-f", s.write("sshd_config", config)}
	account, err := user.Current()
	if err == nil && os.Getuid() == 0 {
		err = os.MkdirAll("/run/sshd", 0o755) // the privilege separation directory
	}
	if err != nil {
		t.Fatal(err)
	}
	s.URL = "sftp://" + account.Username + "@" + s.Addr + s.Directory
	s.Start()
	return s
}

// SetEnvironment gives the test's commands the key and the known hosts, and none of the user's own.
func (s *SFTPServer) SetEnvironment(t testing.TB) {
	for name, value := range map[string]string{
		"HOME": t.TempDir(), "SSH_AUTH_SOCK": "", "DATASTASH_SFTP_PASSWORD": "", "DATASTASH_SFTP_KEY": s.KeyPath, "DATASTASH_SFTP_KNOWN_HOSTS": s.KnownHostsPath,
	} {
		t.Setenv(name, value)
	}
}
