package e2e

import (
	"fmt"
	"math/rand/v2"
	"net"
	"os/exec"
	"strings"
	"testing"
)

// listening starts a controller that other hosts can reach, and returns its address.
func (c *cluster) listening() (controller daemon, address string) {
	c.t.Helper()
	// A loopback address of its own keeps the port from being taken before the controller has it, or between restarts.
	probe, err := net.Listen("tcp", fmt.Sprintf("127.%d.%d.%d:0", 1+rand.N(250), rand.N(250), 1+rand.N(250)))
	check(c.t, err)
	address = probe.Addr().String()
	check(c.t, probe.Close())
	c.flags = append(c.flags, "--listen", address)
	return c.startController(), address
}

// hostCommand is that of a daemon on another host.
func (c *cluster) hostCommand(name, address, token string) *exec.Cmd {
	return exec.Command(bin+"/sluice-noded", "--controller", address, "--token", token, "--spool", c.spool(name), "--socket", c.spool(name)+"/sluice.sock")
}

// join invites a host and starts its daemon.
func (c *cluster) join(name, address, options string) {
	c.t.Helper()
	c.launchNode(name, c.hostCommand(name, address, c.run("sluice host invite "+options+" "+name)))
}

// remote returns a shell whose commands go over HTTPS, with the token that scontrol printed.
func (c *cluster) remote(address, token string) shell {
	return c.with("SLUICE_ADDR=https://"+address, "SLUICE_CA="+c.state+"/ca.crt", token)
}

func TestSecondHostJoins(t *testing.T) {
	c := newCluster(t, oneNode)
	controller, address := c.listening()
	token := c.run("sluice host invite far")
	host := c.launchNode("far", c.hostCommand("far", address, token))
	c.await(nodeState("far"), "idle")
	c.expect("stat -c %a "+c.spool("far")+"/key", "600")
	job := c.submit("-w far", pause+"exit 7")
	c.paused(job, 0)

	// Both ends restart. The host has its key, whether or not the used token is still on its command line.
	controller.kill(t)
	c.startController()
	for _, token := range []string{token, ""} {
		host.kill(t)
		host = c.launchNode("far", c.hostCommand("far", address, token))
		c.on("far").expect("squeue -h -o %N", "far")
	}
	c.letGo(job)
	c.await(attempts(job), "FAILED|7:0")

	c.refusedInOneLine("sluice host invite far", "has joined already")
	c.run("sluice host revoke far")
	c.on("far").refused("squeue", "revoked")
	c.await("grep -c 'has not joined, or its key was revoked' ../noded-far.log", "1")
	c.expect(nodeState("far"), "idle*")

	host.stop()
	c.join("far", address, "")
	c.run("sbatch --wait -w far --wrap true")
}

func TestBadJoinTokensAreRefused(t *testing.T) {
	c, other := newCluster(t, oneNode), anotherCluster(t, oneNode)
	_, address := c.listening()
	other.startController()
	try := func(token, why string) {
		t.Helper()
		c.refusedInOneLine(strings.Join(c.hostCommand("intruder", address, "'"+token+"'").Args, " "), why)
	}
	const refusal = "wrong, used or expired"
	expired := c.run("sluice host invite --valid 1s late; date +%s >issued")
	used, revoked := c.run("sluice host invite first"), c.run("sluice host invite gone")
	c.launchNode("first", c.hostCommand("first", address, used))
	c.run("sluice host revoke gone")

	try(used, refusal)
	try(revoked, refusal)
	try(strings.Replace(c.run("sluice host invite spare"), ":spare:", ":n1:", 1), refusal)
	try(other.run("sluice host invite spare"), "not of the cluster that this host was invited to")
	try("nonsense", "sluice host invite")
	try("", "has not joined")
	c.await("[ $(date +%s) -gt $(($(cat issued) + 1)) ] && echo later", "later")
	try(expired, refusal)
	c.await("sinfo -h -N -o %N", "first\nn1")

	// A host cannot widen its role by editing its token.
	login := strings.Replace(c.run("sluice host invite --login desk"), ":login:", ":worker:", 1)
	c.launchNode("desk", c.hostCommand("desk", address, login))
	c.await("grep -c 'may act as a node' ../noded-desk.log", "1")
	c.expect("sinfo -h -N -o %N", "first\nn1")
}

func TestTokensOverHTTPS(t *testing.T) {
	c, other := newCluster(t, oneNode), anotherCluster(t, oneNode)
	controller, address := c.listening()
	c.startNode("n1")
	other.startController()
	brief := c.remote(address, c.run("scontrol token lifespan=1"))
	me := c.remote(address, c.run("scontrol token"))
	me.run("sbatch --wait --wrap 'id -un'")
	c.expect("cat slurm-1.out", c.run("id -un"))

	c.remote(address, "SLURM_JWT=").refused("squeue", "needs a token")
	c.remote(address, "SLURM_JWT=nonsense").refused("squeue", "malformed")
	c.remote(address, other.run("scontrol token")).refused("squeue", "signature is invalid")
	me.with("SLUICE_CA=").refused("squeue", "SLUICE_CA")
	brief.await("squeue 2>&1 | grep -c expired", "1")

	// A revocation ends only that user's tokens, and it and the keys outlast the controller.
	alice := c.remote(address, c.run("scontrol token username=alice"))
	c.run("sluice token revoke")
	controller.kill(t)
	c.startController()
	me.refused("squeue", "revoked")
	alice.run("squeue")
	c.remote(address, c.run("scontrol token")).run("squeue")
}
