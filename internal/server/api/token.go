package api

import (
	"crypto/hmac"
	"crypto/sha256"
	"log"
	"net/netip"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

const (
	// minPublicTokenLength applies on any address but loopback.
	minPublicTokenLength = 16
	// A client may send wrongTokenBurst wrong tokens, then one each wrongTokenInterval.
	wrongTokenBurst    = 20
	wrongTokenInterval = 3 * time.Second
	// maxTrackedClients and maxRecentTokens bound the verifier's memory.
	maxTrackedClients = 16384
	maxRecentTokens   = 4
)

type tokenStatus int

const (
	tokenMissing tokenStatus = iota
	tokenWrong
	tokenThrottled
	tokenValid
)

// tokenHash is compared in place of a token, so that timing does not reveal its length.
type tokenHash [sha256.Size]byte

// tokenVerifier checks tokens, and rate-limits wrong ones for each client.
type tokenVerifier struct {
	expected tokenHash
	log      *log.Logger

	mu      sync.Mutex
	clients map[netip.Prefix]*clientFailures
}

// clientFailures is the state of a client that has sent a wrong token.
type clientFailures struct {
	// failures counts every wrong token. Beyond its limit a wrong token is throttled.
	failures *rate.Limiter
	// guesses counts the wrong tokens that are not in recent. Beyond its limit
	// the valid token is throttled too, or the response would reveal a correct
	// guess. A sender that repeats an outdated token thus blocks no other sender.
	guesses *rate.Limiter
	recent  []tokenHash
	// throttleLogged is when throttling was last logged.
	throttleLogged time.Time
}

func newTokenVerifier(token string, logger *log.Logger) *tokenVerifier {
	return &tokenVerifier{expected: sha256.Sum256([]byte(token)), log: logger, clients: map[netip.Prefix]*clientFailures{}}
}

// parseClient returns the network that counts as one client: an IPv4 address or an IPv6 /64.
func parseClient(remoteAddress string) netip.Prefix {
	addressPort, _ := netip.ParseAddrPort(remoteAddress) // invalid addresses share the zero Prefix
	address := addressPort.Addr().Unmap()
	client, _ := address.Prefix(min(address.BitLen(), 64))
	return client
}

// verifyTokens checks the tokens of one request. One valid token is enough, and
// empty ones are ignored.
func (v *tokenVerifier) verifyTokens(remoteAddress string, now time.Time, tokens ...string) tokenStatus {
	var hashes []tokenHash
	for _, token := range tokens {
		if token != "" {
			hashes = append(hashes, sha256.Sum256([]byte(token)))
		}
	}
	if len(hashes) == 0 {
		return tokenMissing
	}
	client := parseClient(remoteAddress)
	v.mu.Lock()
	defer v.mu.Unlock()
	state := v.clients[client]
	if state != nil && state.guesses.TokensAt(now) < 1 {
		return v.throttleClient(client, state, now)
	}
	if slices.ContainsFunc(hashes, func(hash tokenHash) bool { return hmac.Equal(hash[:], v.expected[:]) }) {
		return tokenValid
	}
	if state == nil {
		state = v.addClient(client)
	}
	for _, hash := range hashes {
		state.countGuess(hash, now)
	}
	if !state.failures.AllowN(now, 1) {
		return v.throttleClient(client, state, now)
	}
	v.log.Printf("wrong token from %s", remoteAddress)
	return tokenWrong
}

func (v *tokenVerifier) addClient(client netip.Prefix) *clientFailures {
	// Evicting an arbitrary client, rather than refusing new ones, keeps a flood
	// of addresses from locking everyone out.
	for other := range v.clients {
		if len(v.clients) < maxTrackedClients {
			break
		}
		delete(v.clients, other)
	}
	limit := rate.Every(wrongTokenInterval)
	state := &clientFailures{failures: rate.NewLimiter(limit, wrongTokenBurst), guesses: rate.NewLimiter(limit, wrongTokenBurst)}
	v.clients[client] = state
	return state
}

// throttleClient logs at most once a minute for each client.
func (v *tokenVerifier) throttleClient(client netip.Prefix, state *clientFailures, now time.Time) tokenStatus {
	if now.Sub(state.throttleLogged) >= time.Minute {
		state.throttleLogged = now
		v.log.Printf("too many wrong tokens from %s; responding with 429", client)
	}
	return tokenThrottled
}

func (c *clientFailures) countGuess(hash tokenHash, now time.Time) {
	if slices.Contains(c.recent, hash) {
		return
	}
	c.guesses.ReserveN(now, 1) // unlike AllowN, it also counts beyond the limit
	c.recent = slices.Insert(c.recent[:min(len(c.recent), maxRecentTokens-1)], 0, hash)
}
