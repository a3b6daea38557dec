package cloudsim

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"maps"
	"net/http"
	"net/http/httptest"
	"sync"
	"testing"
	"time"
)

// A Dialect is one cloud's API. Its functions are called with the Account locked.
type Dialect struct {
	// Hosts are the names that it answers, as patterns of path.Match.
	Hosts []string
	// Env holds static credentials as KEY=VALUE, and whatever keeps the SDK away from a metadata address.
	Env []string
	// WrongEnv, laid over Env, gives credentials that the cloud refuses.
	WrongEnv []string
	// Secrets are the parts of the credentials that no output may hold.
	Secrets []string
	Handler http.Handler
	// Throttle writes the cloud's answer to too many requests.
	Throttle http.HandlerFunc
	// Accepts says whether a cluster's API takes a token that neither Token nor LastingToken issued. It may be nil.
	Accepts func(c *Cluster, token string) bool
	// Machines is for a cloud whose nodes keep what their pool had when they started. If it is nil, nodes follow their pool.
	Machines func(c *Cluster, pool *Pool) []Machine
}

// A StandIn makes a cloud's Dialect for an Account.
type StandIn func(t testing.TB, a *Account) Dialect

// Conditions are how a cloud behaves.
type Conditions struct {
	// Latency delays each answer, OperationTime is how long a change takes, and CreateTime how long a new cluster does.
	Latency, OperationTime, CreateTime time.Duration
	// ListLag keeps a new cluster out of Listed.
	ListLag time.Duration
	// TokenLife is how long a token from Token is accepted.
	TokenLife time.Duration
	// ThrottleEvery refuses each nth request. RequestsPerMinute refuses those beyond it in any one minute.
	ThrottleEvery, RequestsPerMinute int
	// LoseCreates is how many of the next creates are carried out without a reply.
	LoseCreates int
	// Failing names a cluster whose creation fails for lack of quota, and Sick one whose nodes never become Ready.
	Failing, Sick string
}

// Counts say what has been asked of an Account.
type Counts struct {
	Requests, Throttled int
	// Creates counts orders for a cluster, and Writes everything that changed anything.
	Creates, Writes int
	// MostCreating is the most clusters that were being created at one time.
	MostCreating int
}

// An Account is what one customer has at one cloud. A Dialect uses its fields and methods freely. A test does so inside Do.
type Account struct {
	Conditions
	Counts
	Dialect Dialect
	// Others are the things besides clusters that cost money or count against a quota, by a name such as "network n1".
	// The Dialect keeps it up to date.
	Others map[string]bool

	sim      *Sim
	mu       sync.Mutex
	ctx      context.Context
	work     sync.WaitGroup
	clusters []*Cluster
	tokens   map[string]time.Time
	recent   []time.Time
}

// Open adds a cloud.
func (s *Sim) Open(standIn StandIn) *Account {
	ctx, stop := context.WithCancel(context.Background())
	a := &Account{sim: s, ctx: ctx, tokens: map[string]time.Time{}, Others: map[string]bool{},
		Conditions: Conditions{OperationTime: 150 * time.Millisecond, CreateTime: 300 * time.Millisecond, TokenLife: time.Hour}}
	a.Dialect = standIn(s.t, a)
	s.t.Cleanup(func() {
		a.Do(stop)
		a.work.Wait()
	})
	s.mu.Lock()
	defer s.mu.Unlock()
	s.accounts = append(s.accounts, a)
	return a
}

// Do runs f with the Account locked.
func (a *Account) Do(f func()) {
	a.mu.Lock()
	defer a.mu.Unlock()
	f()
}

// Tally returns the Counts so far.
func (a *Account) Tally() (counts Counts) {
	a.Do(func() { counts = a.Counts })
	return counts
}

// NewID returns a number that nothing else has.
func (a *Account) NewID() int { return a.sim.NewID() }

// Token issues a token that lasts for TokenLife. The cloud's clusters accept it.
func (a *Account) Token() string {
	token := "token-" + rand.Text()
	a.tokens[token] = time.Now().Add(a.TokenLife)
	return token
}

// Valid reports whether a token is from Token and has not expired.
func (a *Account) Valid(token string) bool { return time.Now().Before(a.tokens[token]) }

func (a *Account) serve(w http.ResponseWriter, r *http.Request) {
	body, err := io.ReadAll(r.Body)
	if err != nil {
		return
	}
	r.Body = io.NopCloser(bytes.NewReader(body))
	answer, latency, lost := httptest.NewRecorder(), time.Duration(0), false
	a.Do(func() {
		creates := a.Creates
		if latency = a.Latency; a.throttles() {
			a.Throttled++
			a.Dialect.Throttle(answer, r)
			return
		}
		a.Dialect.Handler.ServeHTTP(answer, r)
		if lost = a.Creates > creates && a.LoseCreates > 0; lost {
			a.LoseCreates--
		}
	})
	time.Sleep(latency)
	if lost {
		panic(http.ErrAbortHandler)
	}
	maps.Copy(w.Header(), answer.Header())
	w.WriteHeader(answer.Code)
	_, _ = answer.Body.WriteTo(w)
}

func (a *Account) throttles() bool {
	a.Requests++
	for len(a.recent) > 0 && time.Since(a.recent[0]) > time.Minute {
		a.recent = a.recent[1:]
	}
	if a.ThrottleEvery > 0 && a.Requests%a.ThrottleEvery == 0 || a.RequestsPerMinute > 0 && len(a.recent) >= a.RequestsPerMinute {
		return true
	}
	a.recent = append(a.recent, time.Now())
	return false
}

// Aside makes a change when OperationTime has passed. It shows in the state of no cluster or pool.
func (a *Account) Aside(change func()) {
	a.Writes++
	a.later(a.OperationTime, change)
}

// later runs f with the Account locked, after a delay, unless the test has ended.
func (a *Account) later(delay time.Duration, f func()) {
	if a.ctx.Err() != nil {
		return
	}
	a.work.Go(func() {
		select {
		case <-a.ctx.Done():
		case <-time.After(delay):
			a.Do(f)
		}
	})
}
