-- Runs once, after the image has made the control database and its user.
CREATE DATABASE giftroom_shard0 CHARACTER SET utf8mb4;
CREATE DATABASE giftroom_shard1 CHARACTER SET utf8mb4;
GRANT ALL ON giftroom_shard0.* TO 'giftroom'@'%';
GRANT ALL ON giftroom_shard1.* TO 'giftroom'@'%';
