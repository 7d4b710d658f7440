/** DESCRIBE. */
@NullMarked
package dev.firn.servers;

import org.jspecify.annotations.NullMarked;
