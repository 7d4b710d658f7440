/** DESCRIBE. */
@NullMarked
package dev.firn.servers.process;

import org.jspecify.annotations.NullMarked;
