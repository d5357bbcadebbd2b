package monitor

import (
	"io"
	"net"
	"net/http"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

func serve(t *testing.T) (*Monitor, net.Listener) {
	t.Helper()
	m := New()
	server, err := Serve("127.0.0.1:0", m.Handler())
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = server.Close() })
	return m, server
}

func get(t *testing.T, server net.Listener, path string) (int, string) {
	t.Helper()
	response, err := http.Get("http://" + server.Addr().String() + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil {
		t.Fatal(err)
	}
	return response.StatusCode, string(body)
}

func TestHealthHoldsWhileReadinessChanges(t *testing.T) {
	m, server := serve(t)
	for _, want := range []int{http.StatusServiceUnavailable, http.StatusOK, http.StatusServiceUnavailable} {
		health, _ := get(t, server, "/healthz")
		if ready, _ := get(t, server, "/readyz"); ready != want || health != http.StatusOK {
			t.Errorf("/healthz %d, /readyz %d; want 200 and %d", health, ready, want)
		}
		m.SetReady(want != http.StatusOK)
	}
}

func TestMetricsShowWhatHappened(t *testing.T) {
	m, server := serve(t)
	m.Started("restructure")
	m.Started("clean")
	for _, event := range []restructure.Event{
		{Kind: restructure.FileRead, Topic: "a", Count: 60},
		{Kind: restructure.FileRead, Topic: "a", Count: 40},
		{Kind: restructure.FileRead, Topic: "a", Count: 50},
		{Kind: restructure.FileDamaged, Topic: "b", Count: 1},
		{Kind: restructure.OldestWaiting, Topic: "a", Count: 1, Duration: time.Hour},
		{Kind: restructure.OldestWaiting, Topic: "b", Count: 1, Duration: time.Hour},
		{Kind: restructure.OldestWaiting, Topic: "b", Count: 1},
		{Kind: restructure.OldestWaiting, Topic: "odd\"\n\xff"},
	} {
		m.Observe("restructure", event)
	}
	m.Observe("clean", restructure.Event{Kind: restructure.FileRead, Topic: "a", Count: 60})
	m.Observe("clean", restructure.Event{Kind: restructure.TopicFailed, Topic: "b"})
	for range 4 {
		m.Deleted("a")
	}
	m.Requested("source", "GET")
	before := float64(time.Now().Unix())
	m.Succeeded("restructure")

	_, body := get(t, server, "/metrics")
	values := map[string]float64{}
	for line := range strings.Lines(body) {
		if rest, ours := strings.CutPrefix(line, "radar_output_"); ours {
			series, value, _ := strings.Cut(strings.TrimSpace(rest), " ")
			values[series], _ = strconv.ParseFloat(value, 64)
		}
	}
	for series, want := range map[string]float64{
		`records_total{topic="a"}`:                           150,
		`files_converted_total{topic="a"}`:                   3,
		`files_damaged_total{topic="a"}`:                     0,
		`files_damaged_total{topic="b"}`:                     1,
		`files_deleted_total{topic="a"}`:                     4,
		`errors_total{task="clean",topic="b"}`:               1,
		`errors_total{task="restructure",topic=""}`:          0,
		`storage_requests_total{method="GET",side="source"}`: 1,
		`oldest_waiting_file_age_seconds{topic="b"}`:         0,
		`last_success_timestamp_seconds{task="clean"}`:       0,
		`records_total{topic="odd\"\n` + "\uFFFD" + `"}`:     0,
	} {
		if got, ok := values[series]; !ok || got != want {
			t.Errorf("%s = %v (present: %v), want %v", series, got, ok, want)
		}
	}
	if age := values[`oldest_waiting_file_age_seconds{topic="a"}`]; age < 3600 || age > 7200 {
		t.Errorf("a file of an hour ago is %v s old", age)
	}
	if last := values[`last_success_timestamp_seconds{task="restructure"}`]; last < before {
		t.Errorf("the last success is at %v, before %v", last, before)
	}
}

func TestThePortIsTakenUntilClose(t *testing.T) {
	m, server := serve(t)
	if _, err := Serve(server.Addr().String(), m.Handler()); err == nil {
		t.Fatal("two servers share a port")
	}
	_ = server.Close()
	again, err := Serve(server.Addr().String(), m.Handler())
	if err != nil {
		t.Fatal(err)
	}
	_ = again.Close()
}
