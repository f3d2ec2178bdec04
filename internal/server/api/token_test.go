package api

import (
	"fmt"
	"io"
	"log"
	"testing"
	"time"
)

func assertTokenStatus(t *testing.T, actual, expected tokenStatus) {
	t.Helper()
	if actual != expected {
		t.Fatalf("token status %d, expected %d", actual, expected)
	}
}

func TestGuessesAreLimitedForEachClient(t *testing.T) {
	for _, c := range []struct{ client, sameClient, otherClient string }{
		{"192.0.2.1:1", "[::ffff:192.0.2.1]:2", "192.0.2.2:1"},
		{"[2001:db8::1]:1", "[2001:db8::2]:1", "[2001:db8:0:1::1]:1"},
	} {
		verifier := newTokenVerifier("secret", log.New(io.Discard, "", 0))
		now := time.Now()
		for i := range wrongTokenBurst {
			assertTokenStatus(t, verifier.verifyTokens(c.client, now, ""), tokenMissing)
			assertTokenStatus(t, verifier.verifyTokens(c.client, now, "secret"), tokenValid) // does not reset the count
			assertTokenStatus(t, verifier.verifyTokens(c.client, now, fmt.Sprint(i)), tokenWrong)
		}
		assertTokenStatus(t, verifier.verifyTokens(c.sameClient, now, "secret"), tokenThrottled)
		assertTokenStatus(t, verifier.verifyTokens(c.otherClient, now, "secret"), tokenValid)
		now = now.Add(wrongTokenInterval + time.Millisecond)
		assertTokenStatus(t, verifier.verifyTokens(c.client, now, "secret"), tokenValid)
		assertTokenStatus(t, verifier.verifyTokens(c.client, now, "another"), tokenWrong)
		assertTokenStatus(t, verifier.verifyTokens(c.client, now, "secret"), tokenThrottled)
	}
}

func TestEachTokenOfARequestCountsAsAGuess(t *testing.T) {
	verifier := newTokenVerifier("secret", log.New(io.Discard, "", 0))
	now := time.Now()
	for i := range wrongTokenBurst / 2 {
		verifier.verifyTokens("192.0.2.1:1", now, fmt.Sprint("header", i), fmt.Sprint("query", i))
	}
	assertTokenStatus(t, verifier.verifyTokens("192.0.2.1:1", now, "secret"), tokenThrottled)
}

func TestTrackedClientsAreBounded(t *testing.T) {
	verifier := newTokenVerifier("secret", log.New(io.Discard, "", 0))
	for i := range maxTrackedClients + 10 {
		assertTokenStatus(t, verifier.verifyTokens(fmt.Sprintf("[2001:db8:%x::]:1", i), time.Now(), "wrong"), tokenWrong)
	}
	if len(verifier.clients) != maxTrackedClients {
		t.Errorf("%d clients are tracked, expected %d", len(verifier.clients), maxTrackedClients)
	}
}
