/** DESCRIBE. */
@NullMarked
package dev.firn.engine.admin;

import org.jspecify.annotations.NullMarked;
