/** Finds a server's program on this machine, in a container, or as a download. */
@NullMarked
package dev.firn.servers.programs;

import org.jspecify.annotations.NullMarked;
