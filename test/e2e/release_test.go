package e2e

import (
	"context"
	"net/http"
	"os"
	"testing"

	"github.com/coder/websocket"
	"github.com/fxamacker/cbor/v2"

	"github.com/sluice-hpc/sluice/internal/nodeproto"
)

func TestDatabaseFromANewerVersion(t *testing.T) {
	c := newCluster(t, oneNode)
	c.run(c.upLine() + "-- true")
	c.sql(`INSERT INTO schema_version (version_id, is_applied) VALUES (9999, true)`)
	c.refusedInOneLine(c.upLine()+"-- true", "from a newer version of Sluice")
}

func TestSpoolFromANewerVersion(t *testing.T) {
	c := newCluster(t, twoNodes)
	c.run(c.upLine() + "-- true")
	c.run(`sed -i 's/"Version":[0-9]*/"Version":9999/' ` + c.spool("n1") + "/node")
	c.refusedInOneLine(c.upLine()+"-- true", "from a newer version of Sluice")
}

func TestSupervisorsOutliveTheirRelease(t *testing.T) {
	c := newCluster(t, bigNode)
	c.startController()
	c.run("mkdir old; cp " + bin + "/sluice-noded " + bin + "/sluice-stepd old")
	old := c.nodeCommand("n1")
	old.Path = c.work + "/old/sluice-noded"
	node := c.launchNode("n1", old)
	ends, signalled := c.submit("", pause+"exit 7"), c.submit("", "trap 'exit 8' USR1\n"+pause)
	supervisor := c.paused(ends, 0).parent(t)
	c.paused(signalled, 0)
	node.kill(t)
	c.run("rm -r old")
	c.letGo(ends)
	supervisor.awaitEnd(t)

	// Every file of the spool gains a field that this release does not know.
	spool := c.spool("n1")
	c.run(`sed -i 's/^{/{"Later":{"a":[1]},/' ` + spool + "/node " + spool + "/runs/1/result")
	for _, path := range []string{spool + "/runs/1/launch", spool + "/runs/2/launch"} {
		launch, err := os.ReadFile(path)
		check(t, err)
		check(t, os.WriteFile(path, withLaterFields(launch), 0o600))
	}

	c.startNode("n1")
	c.await(attempts(ends), "FAILED|7:0")
	c.run("scancel -b -s USR1 " + signalled)
	c.await(attempts(signalled), "FAILED|8:0")
}

type fields = map[string]cbor.RawMessage

// withLaterFields adds a field to an encoded struct, and to the structs that are directly in it.
func withLaterFields(data []byte) []byte {
	const later = "\x82\x01\x02" // [1, 2]
	return editFields(data, func(outer fields) {
		for name, value := range outer {
			outer[name] = editFields(value, func(inner fields) { inner["Later"] = []byte(later) })
		}
		outer["Later"] = []byte(later)
	})
}

// editFields changes an encoded struct, and returns anything else as it is.
func editFields(data []byte, edit func(fields)) []byte {
	var f fields
	if cbor.Unmarshal(data, &f) != nil || f == nil {
		return data
	}
	edit(f)
	edited, _ := cbor.Marshal(f) // Its parts were decoded a moment ago.
	return edited
}

// relay returns a socket that leads a node's stream to the controller, with each message edited on its way.
func (c *cluster) relay(edit func([]byte) []byte) string {
	pass := func(ctx context.Context, from, to *websocket.Conn) {
		defer to.CloseNow() //nolint:errcheck // Either end may be gone.
		from.SetReadLimit(-1)
		for {
			kind, data, err := from.Read(ctx)
			if err != nil || to.Write(ctx, kind, edit(data)) != nil {
				return
			}
		}
	}
	return c.serve(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		//nolint:bodyclose // The connection owns the body.
		controller, _, err := websocket.Dial(r.Context(), "http://sluice"+r.URL.Path, &websocket.DialOptions{
			HTTPClient: &http.Client{Transport: c.transport()}, HTTPHeader: http.Header{nodeproto.HostHeader: r.Header[nodeproto.HostHeader]},
		})
		if err != nil {
			return
		}
		if node, err := websocket.Accept(w, r, nil); err == nil {
			go pass(r.Context(), controller, node)
			pass(r.Context(), node, controller)
		}
	}))
}

func TestUnknownFieldsOfTheProtocolArePassedOver(t *testing.T) {
	c := newCluster(t, oneNode)
	c.startController()
	c.startNode("n1", "--controller", c.relay(withLaterFields))
	c.await(attempts(c.submit("", "exit 7")), "FAILED|7:0")
}

func TestUnknownVersionOfTheProtocolIsRefused(t *testing.T) {
	c := newCluster(t, oneNode)
	c.startController()
	c.startNode("n1", "--controller", c.relay(func(data []byte) []byte {
		return editFields(data, func(message fields) {
			message["Hello"] = editFields(message["Hello"], func(hello fields) { hello["Version"], _ = cbor.Marshal(99) })
		})
	}))
	job := c.submit("", "true")
	c.await("grep -c 'speaks version 99 of the protocol' ../noded-n1.log", "1")
	c.expect(attempts(job), "PENDING|0:0")
}
