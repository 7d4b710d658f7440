package dev.firn.servers.programs;

import static java.util.Objects.requireNonNull;

import com.github.dockerjava.api.model.ExposedPort;
import com.github.dockerjava.api.model.PortBinding;
import com.github.dockerjava.api.model.Ports;
import dev.firn.servers.process.Daemon;
import dev.firn.servers.process.LocalServerException;
import dev.firn.servers.process.Loopback;
import java.time.Duration;
import java.util.Arrays;
import java.util.List;
import java.util.Map;
import java.util.concurrent.locks.LockSupport;
import java.util.function.BooleanSupplier;
import org.testcontainers.DockerClientFactory;
import org.testcontainers.containers.GenericContainer;

/** A server in a container, which has the same ports inside as on this machine's loopback. */
public final class ContainerDaemon implements Daemon {
  /** What a server binds to inside its container. */
  public static final String ANY_ADDRESS = "0.0.0.0";

  private final GenericContainer<?> container;

  public ContainerDaemon(
      ServerProgram program, List<String> arguments, Map<String, String> variables, int... ports) {
    List<PortBinding> bindings =
        Arrays.stream(ports)
            .mapToObj(
                port ->
                    new PortBinding(
                        Ports.Binding.bindIpAndPort(Loopback.HOST, port), ExposedPort.tcp(port)))
            .toList();
    container = new GenericContainer<>(program.image());
    container.setCommand(arguments.toArray(String[]::new));
    variables.forEach(container::addEnv);
    container.withCreateContainerCmdModifier(
        create -> {
          create.withExposedPorts(bindings.stream().map(PortBinding::getExposedPort).toList());
          requireNonNull(create.getHostConfig()).withPortBindings(bindings);
        });
  }

  static boolean dockerAnswers() {
    return DockerClientFactory.instance().isDockerAvailable();
  }

  @Override
  public void start(BooleanSupplier ready) {
    if (container.getContainerId() == null) {
      container.start();
    } else {
      container.getDockerClient().startContainerCmd(container.getContainerId()).exec();
    }
    long deadline = System.nanoTime() + START_LIMIT.toNanos();
    while (!ready.getAsBoolean()) {
      if (!container.isRunning() || System.nanoTime() - deadline > 0) {
        throw new LocalServerException(
            container.getDockerImageName() + " did not start:\n" + container.getLogs());
      }
      LockSupport.parkNanos(Duration.ofMillis(100).toNanos());
    }
  }

  @Override
  public void stop() {
    container.getDockerClient().stopContainerCmd(container.getContainerId()).exec();
  }

  @Override
  public void close() {
    container.stop();
  }
}
