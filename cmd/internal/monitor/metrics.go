// Package monitor lets a run be watched: health and Prometheus metrics over HTTP, and errors in Sentry.
// Nothing that leaves through it may hold a record's content or a participant's ID.
package monitor

import (
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promauto"

	"github.com/radaroutputrestructure/radar-output-restructure/restructure"
)

// Monitor counts what happens, whether or not it is served. It is safe for concurrent use.
type Monitor struct {
	registry *prometheus.Registry
	ready    atomic.Bool

	records, converted, damaged, deleted, treeFaults, errors, requests *prometheus.CounterVec
	lastSuccess, lastRecords, waitingFiles                             *prometheus.GaugeVec
	waiting                                                            waiting
}

// New starts all counts at zero, and is not yet ready.
func New() *Monitor {
	m := &Monitor{registry: prometheus.NewRegistry()}
	factory := promauto.With(m.registry)
	counter := func(name, help string, labels ...string) *prometheus.CounterVec {
		return factory.NewCounterVec(prometheus.CounterOpts{Name: name, Help: help}, labels)
	}
	gauge := func(name, help string, labels ...string) *prometheus.GaugeVec {
		return factory.NewGaugeVec(prometheus.GaugeOpts{Name: name, Help: help}, labels)
	}
	m.records = counter("radar_output_records_total", "Records committed to the output.", "topic")
	m.converted = counter("radar_output_files_converted_total", "Source files committed to the output.", "topic")
	m.damaged = counter("radar_output_files_damaged_total", "Source files found damaged.", "topic")
	m.deleted = counter("radar_output_files_deleted_total", "Source files deleted by the cleaner.", "topic")
	m.treeFaults = counter("radar_output_tree_faults_total", "Outputs found corrupt, lost, changed or unknown, and source files whose rows the cleaner did not find.", "topic")
	m.errors = counter("radar_output_errors_total", "Failures of a task. The topic is blank if none is to blame.", "task", "topic")
	m.requests = counter("radar_output_storage_requests_total", "Requests to the source or the target.", "side", "method")
	m.lastSuccess = gauge("radar_output_last_success_timestamp_seconds", "When a task last ended without an error, or 0 if it has not yet.", "task")
	m.lastRecords = gauge("radar_output_last_records_timestamp_seconds", "When a topic last got new records, from whichever process.", "topic")
	m.waitingFiles = gauge("radar_output_waiting_files", "Source files that are not converted.", "topic")
	m.waiting.description = prometheus.NewDesc(
		"radar_output_oldest_waiting_file_age_seconds", "Age of the oldest source file that is not converted, or 0.", []string{"topic"}, nil)
	m.registry.MustRegister(&m.waiting, collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
	return m
}

// Observe counts an event of a task.
func (m *Monitor) Observe(task string, event restructure.Event) {
	topic, then := event.Topic, time.Now().Add(-event.Duration)
	switch event.Kind {
	case restructure.TopicFailed:
		m.Failed(task, topic)
	case restructure.TopicKnown:
		m.errors.WithLabelValues(task, m.meet(topic))
	case restructure.LastRecords:
		m.lastRecords.WithLabelValues(label(topic)).Set(float64(then.Unix()))
	case restructure.FileDamaged:
		m.damaged.WithLabelValues(m.meet(topic)).Inc()
	case restructure.OutputSetAside, restructure.OutputSurprised, restructure.OutputHarmed:
		m.TreeFault(topic)
	case restructure.FileRead:
		if task == "restructure" { // the others read files that are converted already
			m.converted.WithLabelValues(m.meet(topic)).Inc()
			m.records.WithLabelValues(label(topic)).Add(float64(event.Count))
		}
	case restructure.OldestWaiting:
		if event.Duration <= 0 {
			then = time.Time{}
		}
		m.waitingFiles.WithLabelValues(label(topic)).Set(float64(event.Count))
		m.waiting.oldest.Store(m.meet(topic), then)
	}
}

// Deleted counts a source file that the cleaner deleted.
func (m *Monitor) Deleted(topic string) { m.deleted.WithLabelValues(m.meet(topic)).Inc() }

// TreeFault counts a sign that the output has lost rows.
func (m *Monitor) TreeFault(topic string) { m.treeFaults.WithLabelValues(m.meet(topic)).Inc() }

// Started makes a task's series exist, so that one that never succeeds can be alerted on.
func (m *Monitor) Started(task string) {
	m.lastSuccess.WithLabelValues(task)
	m.errors.WithLabelValues(task, "")
}

// Succeeded notes that a pass of a task ended without an error.
func (m *Monitor) Succeeded(task string) { m.lastSuccess.WithLabelValues(task).SetToCurrentTime() }

// Failed counts an error of a task. The topic is blank if none is to blame.
func (m *Monitor) Failed(task, topic string) { m.errors.WithLabelValues(task, label(topic)).Inc() }

// Requested counts a request to a side, "source" or "target".
func (m *Monitor) Requested(side, method string) { m.requests.WithLabelValues(side, method).Inc() }

// meet starts all of a topic's counters, because Prometheus sees no increase in a series's first value.
func (m *Monitor) meet(topic string) string {
	topic = label(topic)
	for _, counters := range []*prometheus.CounterVec{m.records, m.converted, m.damaged, m.deleted, m.treeFaults} {
		counters.WithLabelValues(topic)
	}
	return topic
}

// label keeps a file name that is not UTF-8 from making the client panic.
func label(topic string) string { return strings.ToValidUTF8(topic, "\uFFFD") }

// waiting computes ages at each scrape, so that they grow while a pass is stuck.
type waiting struct {
	description *prometheus.Desc
	oldest      sync.Map // topic to time.Time
}

func (w *waiting) Describe(descriptions chan<- *prometheus.Desc) { descriptions <- w.description }

func (w *waiting) Collect(metrics chan<- prometheus.Metric) {
	for topic, oldest := range w.oldest.Range {
		var age time.Duration
		if oldest := oldest.(time.Time); !oldest.IsZero() {
			age = max(time.Since(oldest), 0)
		}
		metrics <- prometheus.MustNewConstMetric(w.description, prometheus.GaugeValue, age.Seconds(), topic.(string))
	}
}
