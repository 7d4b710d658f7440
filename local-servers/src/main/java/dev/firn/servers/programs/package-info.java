/** DESCRIBE. */
@NullMarked
package dev.firn.servers.programs;

import org.jspecify.annotations.NullMarked;
