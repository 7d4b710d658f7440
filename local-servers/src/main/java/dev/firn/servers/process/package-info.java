/** Runs a server as a child process in a temporary folder, and ends it with this JVM. */
@NullMarked
package dev.firn.servers.process;

import org.jspecify.annotations.NullMarked;
